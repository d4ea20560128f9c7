# Values for builtin:operator. The image is the one that README.md builds, with this folder as /charts.
image: registry.example.com/olm-operator:4.21.0
extraArgs: [--config=/charts/topoform.yaml]
config: "# The release file is in the image."
pool: controlPlane
priorityClassName: system-cluster-critical
env:
  RELEASE_VERSION: 4.21.0
  CATALOGD_IMAGE: registry.example.com/catalogd:4.21.0
  OPERATOR_CONTROLLER_IMAGE: registry.example.com/operator-controller:4.21.0
  LOG_VERBOSITY: 2
