# More values for builtin:operator.
pool: controlPlane
priorityClassName: system-cluster-critical
env:
  RELEASE_VERSION: 4.21.0
  CATALOGD_IMAGE: registry.example.com/catalogd:4.21.0
  OPERATOR_CONTROLLER_IMAGE: registry.example.com/operator-controller:4.21.0
  LOG_VERBOSITY: 2
