# Build it with `make image`, and push it where the cluster can pull it.
image: localhost/topoform:latest
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The release file, as a map, or as text with --set-file config=topoform.yaml
config:
# The files that it names, by their paths relative to it, each as a map or as text.
# A change here or in config reaches the running operator, with no restart.
files: {}

# The output of `topoform rbac -c FILE -o values`. Without it the operator may keep its Lease, and no more.
rbac:
  clusterRules: []
  namespaceRules: {}
  createNamespaces: []

# More flags for `topoform run`, such as --hold-down=30m
extraArgs: []
# NAME: value, or NAME: {valueFrom: ...}
env: {}
envFrom: []
# For values that are secret, registry logins, or charts.
volumes: []
volumeMounts: []

# It serves /healthz, /readyz and /metrics.
port: 8080
resources:
  requests: {cpu: 10m, memory: 64Mi}

# workers or controlPlane
pool: workers
# Unset, it follows the pool: 1 on a single node, else a leader and a standby.
replicas:
nodeSelector: {}
tolerations: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# Keys here replace those of the restricted defaults.
podSecurityContext: {}
securityContext: {}
