# Health rules for custom resources, in the form of a release's healthCheckExprs.

- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  failed: status.phase == 'Degraded'
  current: status.phase == 'Healthy'
