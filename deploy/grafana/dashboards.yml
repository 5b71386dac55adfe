apiVersion: 1
providers:
  - {name: halfturn, type: file, options: {path: /etc/grafana/dashboards}}
