image:
  repository: halfturn # Build it from the Dockerfile, and push it to your registry.
  tag: "" # Empty: the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Required: where frames come from, such as tcp://detector:5555.
sources: []
# Further flags of `halfturn serve` that take a value, such as {angle-step: 0.6, socket: pull}.
flags: {}
# Further words, as they are typed, such as [--anonymous-read].
extraArgs: []

# 0 runs on the CPU. Several share the detector's rows.
gpus: 1
resources:
  requests: {cpu: "4", memory: 16Gi}
runtimeClassName: ""
nodeSelector: {}
tolerations: []

# One of these two is required: a Secret whose key `tokens` is the file for --tokens, or
# `insecure: true`, which lets in everybody who can reach the pod.
tokensSecret: ""
insecure: false
# A Secret of the type kubernetes.io/tls, for gRPC and HTTP.
tlsSecret: ""
# Names by which browsers open the viewer, besides the Service's own.
allowHosts: []

service:
  type: ClusterIP

# Recordings, events and the state that survives a restart. The claim outlives the release.
storage:
  size: 100Gi
  className: ""
  existingClaim: ""

# For the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  tokenSecret: "" # A Secret whose key `token` is a read token.
  tlsConfig: {}
