# Health rules for custom resources, in the form of a release's healthCheckExprs.
#
# No expression is tried while status.observedGeneration is behind. `failed` ends a wait at once, so it is only
# for what the controller has given up on. Whatever it retries stays in progress, and shows the controller's message.

# Argo Rollouts

# Degraded alone may heal: it also stands for a missing Service, or a deadline that has passed. An abort lasts until
# the template changes, and under workloadRef that happens without a new generation.
# A rollout that waits for a person to promote it counts as healthy, because waiting would not help.
- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  failed: status.?abort.orValue(false) && status.phase == 'Degraded' && !has(spec.workloadRef)
  current: >-
    status.phase == 'Healthy' ||
    status.phase == 'Paused' && status.?pauseConditions.orValue([]).exists(p,
      p.reason == 'BlueGreenPause' && !spec.strategy.blueGreen.?autoPromotionEnabled.orValue(true) ||
      p.reason == 'CanaryPauseStep' && !has(spec.strategy.canary.steps[status.currentStepIndex].pause.duration))

# cert-manager

# Only the conditions have a generation. A failed issuance is retried, and a Certificate stays Ready while it is renewed.
- apiVersion: cert-manager.io/v1
  kind: Certificate
  current: &ready >-
    status.conditions.exists(c, c.type == 'Ready' && c.status == 'True' &&
      c.?observedGeneration.orValue(metadata.generation) == metadata.generation)
- {apiVersion: cert-manager.io/v1, kind: Issuer, current: *ready}
- {apiVersion: cert-manager.io/v1, kind: ClusterIssuer, current: *ready}

# CloudNativePG

# A Cluster's status has no generation, so the number of instances and the image stand in for one.
# Under primaryUpdateStrategy: supervised, an update ends by waiting for a person to switch over.
- apiVersion: postgresql.cnpg.io/v1
  kind: Cluster
  failed: status.phase == 'Cluster is unrecoverable and needs manual intervention'
  current: >-
    status.?conditions.orValue([]).exists(c, c.type == 'cnpg.io/hibernation' && c.status == 'True') &&
      metadata.?annotations[?'cnpg.io/hibernation'].orValue('off') == 'on' ||
    status.phase in ['Cluster in healthy state', 'Waiting for user action'] &&
      status.?readyInstances.orValue(0) == spec.instances &&
      (!has(spec.imageName) || status.?image.orValue(spec.imageName) == spec.imageName)
- apiVersion: postgresql.cnpg.io/v1
  kind: Database
  current: status.applied

# External Secrets

# syncedResourceVersion is GENERATION-HASH. It is not updated for a secret that is never refreshed.
- apiVersion: external-secrets.io/v1
  kind: ExternalSecret
  current: >-
    status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') && (
      status.syncedResourceVersion.startsWith(string(metadata.generation) + '-') ||
      spec.?refreshPolicy.orValue('') == 'CreatedOnce' ||
      spec.?refreshPolicy.orValue('') != 'OnChange' && duration(spec.?refreshInterval.orValue('1h')) <= duration('0s'))
- {apiVersion: external-secrets.io/v1, kind: ClusterExternalSecret, current: *ready}
- {apiVersion: external-secrets.io/v1, kind: SecretStore, current: *ready}
- {apiVersion: external-secrets.io/v1, kind: ClusterSecretStore, current: *ready}
- {apiVersion: external-secrets.io/v1alpha1, kind: PushSecret, current: *ready}

# Flux

# A HelmRepository of type oci has a Ready column, but never gets a status.
- apiVersion: source.toolkit.fluxcd.io/v1
  kind: HelmRepository
  current: spec.?type.orValue('') == 'oci' || status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')

# Gateway API

# No failure is final: each condition can turn True once an address, a Secret or a backend exists.
- apiVersion: gateway.networking.k8s.io/v1
  kind: GatewayClass
  current: >-
    status.conditions.exists(c, c.type == 'Accepted' && c.status == 'True' &&
      c.?observedGeneration.orValue(metadata.generation) == metadata.generation)
- apiVersion: gateway.networking.k8s.io/v1
  kind: Gateway
  current: >-
    ['Accepted', 'Programmed'].all(name, status.conditions.exists(c, c.type == name && c.status == 'True' &&
      c.?observedGeneration.orValue(metadata.generation) == metadata.generation))
# This starts from the spec, since the status may still list a parent that the route has left.
- apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  current: &route >-
    spec.?parentRefs.orValue([]).all(ref, status.parents.exists(p,
      p.parentRef.name == ref.name &&
      p.parentRef.?namespace.orValue(metadata.namespace) == ref.?namespace.orValue(metadata.namespace) &&
      (!has(p.parentRef.sectionName) || p.parentRef.?sectionName == ref.?sectionName) &&
      p.conditions.exists(c, c.type == 'Accepted' && c.status == 'True' &&
        c.?observedGeneration.orValue(metadata.generation) == metadata.generation) &&
      !p.conditions.exists(c, c.type == 'ResolvedRefs' && c.status != 'True')))
- {apiVersion: gateway.networking.k8s.io/v1, kind: GRPCRoute, current: *route}
- {apiVersion: gateway.networking.k8s.io/v1, kind: TLSRoute, current: *route}
- {apiVersion: gateway.networking.k8s.io/v1, kind: TCPRoute, current: *route}
- {apiVersion: gateway.networking.k8s.io/v1, kind: UDPRoute, current: *route}

# Knative

# Ready is False as soon as a container exits, and True again if a restart helps.
- {apiVersion: serving.knative.dev/v1, kind: Service, current: *ready}
- {apiVersion: serving.knative.dev/v1, kind: Configuration, current: *ready}
- {apiVersion: serving.knative.dev/v1, kind: Route, current: *ready}

# Prometheus Operator

# Available counts ready pods of any revision, so it is True before an update has replaced any pod.
# These conditions describe StatefulSets, which an agent in DaemonSet mode does not have.
- apiVersion: monitoring.coreos.com/v1
  kind: Prometheus
  current: &monitoring >-
    spec.?mode.orValue('') == 'DaemonSet' ||
    ['Reconciled', 'Available'].all(name, status.conditions.exists(c, c.type == name && c.status == 'True' &&
      c.?observedGeneration.orValue(metadata.generation) == metadata.generation)) &&
    (status.updatedReplicas == status.replicas || spec.?updateStrategy.?type.orValue('') == 'OnDelete')
- {apiVersion: monitoring.coreos.com/v1, kind: Alertmanager, current: *monitoring}
- {apiVersion: monitoring.coreos.com/v1, kind: ThanosRuler, current: *monitoring}
- {apiVersion: monitoring.coreos.com/v1alpha1, kind: PrometheusAgent, current: *monitoring}
