{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "halfturn.name" . }}
  labels: {{ merge (include "halfturn.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  # The alert rules expect the job "halfturn".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "halfturn.selector" . | nindent 6 }}
  endpoints:
    - port: http
      interval: 5s
      {{- if .Values.tlsSecret }}
      scheme: https
      tlsConfig: {{ toJson .Values.serviceMonitor.tlsConfig }}
      {{- end }}
      {{- with .Values.serviceMonitor.tokenSecret }}
      authorization:
        credentials: {name: {{ quote . }}, key: token}
      {{- end }}
{{- end }}
