image: docker.io/nginxinc/nginx-unprivileged:1.28-alpine
imagePullSecrets: []
command: []
args: []

# NAME: value, or NAME: {valueFrom: ...}
env: {}
envFrom: []

# port is the Service's, and defaults to containerPort. With no ports there is no Service.
ports:
  - {name: http, containerPort: 8080, port: 80}

# With no readinessProbe, a pod is ready once its first TCP port accepts connections.
readinessProbe: {}
livenessProbe: {}
startupProbe: {}

resources:
  requests: {cpu: 10m, memory: 32Mi}

# The root file system is read-only. /tmp is in memory, unless a mount here takes its place.
volumes: []
volumeMounts: []

service:
  type: ClusterIP
  annotations: {}
  # auto, off, PreferClose, PreferSameZone or PreferSameNode
  trafficDistribution: auto

# workers or controlPlane
pool: workers
# Unset, it follows the pool: 1 on a single node, else 2.
replicas:
nodeSelector: {}
tolerations: []
priorityClassName: ""

podLabels: {}
podAnnotations: {}
# With no account named, the pod gets no API token.
serviceAccountName: ""

# Keys here replace those of the restricted defaults.
podSecurityContext: {}
securityContext: {}
