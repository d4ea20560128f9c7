image: docker.io/nginxinc/nginx-unprivileged:1.28-alpine
imagePullSecrets: []
command: []
args: []

# Environment variables, each as NAME: value or NAME: {valueFrom: ...}.
env: {}
envFrom: []

# port is the Service's port, and defaults to containerPort. With no ports there is no Service.
ports:
  - {name: http, containerPort: 8080, port: 80}

# With no readinessProbe, a pod is ready once its first TCP port accepts connections.
readinessProbe: {}
livenessProbe: {}
startupProbe: {}

resources:
  requests: {cpu: 10m, memory: 32Mi}

# The root file system is read-only. /tmp is in memory, unless you mount another volume there.
volumes: []
volumeMounts: []

service:
  type: ClusterIP
  annotations: {}
  # One of auto, off, PreferClose, PreferSameZone or PreferSameNode.
  trafficDistribution: auto

# The pool of nodes to run on: workers or controlPlane.
pool: workers
# The default follows the pool: 1 on a single node, and otherwise 2.
replicas:
nodeSelector: {}
tolerations: []
priorityClassName: ""

podLabels: {}
podAnnotations: {}
# Without a ServiceAccount name, the pod gets no API token.
serviceAccountName: ""

# Each key here replaces the same key of the defaults, which meet the restricted Pod Security Standard.
podSecurityContext: {}
securityContext: {}
