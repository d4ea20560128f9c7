# Build it with `make image`, and push it where the cluster can pull it.
image: localhost/topoform:latest
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The release file, as a map, or as text with --set-file config=topoform.yaml
config:
# The files that it names, by their paths relative to it, each as a map or as text.
# A change here or in config reaches the running operator, with no restart.
files: {}

# A bundle, in place of config and files. `topoform operator install` sets these.
bundle:
  # oci://HOST/NAME:TAG, and how often to ask for its digest.
  location: ""
  interval: ""
  # The text of cosign's public key, of Docker's config.json with a login, and of the registry's CA.
  publicKey: ""
  login: ""
  ca: ""
  plainHTTP: false
  # What a bundle may do beyond reading its own files.
  allowEnv: []
  allowPostRenderer: false
  # In place of a location: a bundle that comes with the chart, in base64.
  packed: ""
# One of the release file's environments.
environment: ""
# The text of the age key that opens files which SOPS has encrypted.
ageKey: ""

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
# A ServiceMonitor and alert rules, where the cluster serves them. The labels are those that your Prometheus selects by.
monitoring:
  enabled: true
  labels: {}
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
