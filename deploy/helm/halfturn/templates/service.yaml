apiVersion: v1
kind: Service
metadata:
  name: {{ include "halfturn.name" . }}
  labels: {{- include "halfturn.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "halfturn.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7180, targetPort: grpc}
    - {name: http, port: 7181, targetPort: http}
