{{- if not .Values.sources }}
{{- fail "set sources, such as --set 'sources={tcp://detector:5555}'" }}
{{- end }}
{{- if not (or .Values.tokensSecret .Values.insecure) }}
{{- fail "set tokensSecret, or insecure=true to let in everybody who can reach the pod" }}
{{- end }}
{{- $name := include "halfturn.name" . }}
{{- $gpus := int .Values.gpus }}
{{- $resources := deepCopy (.Values.resources | default dict) }}
{{- if $gpus }}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" $gpus)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "halfturn.labels" . | nindent 4 }}
spec:
  # Two daemons at once would compete for the GPU, the data folder and a PULL socket's frames.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "halfturn.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "halfturn.labels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # These would define variables that begin HALFTURN_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- range $key := list "imagePullSecrets" "runtimeClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: halfturn
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen=0.0.0.0:7180
            - --http=0.0.0.0:7181
            - --data-dir=/data
            - --backend={{ if $gpus }}cuda{{ else }}cpu{{ end }}
            {{- if gt $gpus 1 }}
            - --devices={{ until $gpus | join "," }}
            {{- end }}
            {{- range .Values.sources }}
            - {{ printf "--source=%s" . | quote }}
            {{- end }}
            {{- $own := list $name (printf "%s.%s.svc" $name .Release.Namespace) }}
            {{- range concat $own .Values.allowHosts }}
            - {{ printf "--allow-host=%s" . | quote }}
            {{- end }}
            {{- if .Values.tokensSecret }}
            - --tokens=/secrets/tokens/tokens
            {{- else }}
            - --insecure
            {{- end }}
            {{- if .Values.tlsSecret }}
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            {{- end }}
            {{- range $flag, $value := .Values.flags }}
            - {{ printf "--%s=%s" $flag (toJson $value | trimAll "\"") | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7180}
            - {name: http, containerPort: 7181}
          startupProbe:
            {{- include "halfturn.probe" . | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 60
          # Ready means that it serves. Clients must reach it before there are any frames.
          readinessProbe: {{- include "halfturn.probe" . | nindent 12 }}
          livenessProbe:
            {{- include "halfturn.probe" . | nindent 12 }}
            failureThreshold: 6
          resources: {{ toJson $resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- if .Values.tokensSecret }}
            - {name: tokens, mountPath: /secrets/tokens, readOnly: true}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ .Values.storage.existingClaim | default $name }}}
        {{- range $volume, $secret := dict "tokens" .Values.tokensSecret "tls" .Values.tlsSecret }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}
        {{- end }}
