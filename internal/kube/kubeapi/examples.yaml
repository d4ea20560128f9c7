# Valid values of the structs that hold a gated field, where samples of their required fields would not be valid.
apps/v1/Deployment:
  spec: &workload
    replicas: 0
    selector: {matchLabels: {app: topoform-probe}}
    template:
      metadata: {labels: {app: topoform-probe}}
      spec:
        containers: [{name: first, image: topoform-probe}]
        volumes: [{name: topoform-probe, emptyDir: {}}]
apps/v1/StatefulSet: {spec: *workload}
batch/v1/Job:
  spec: &job
    template: {spec: {restartPolicy: Never, containers: [{name: first, image: topoform-probe}]}}
batch/v1/CronJob: {spec: {schedule: "@yearly", jobTemplate: {spec: *job}}}
v1/Service: {spec: {clusterIP: None}}
v1/PersistentVolume:
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: topoform-probe, volumeHandle: topoform-probe}}
v1/PersistentVolumeClaim: &claim
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
apiextensions.k8s.io/v1/CustomResourceDefinition:
  metadata: {name: probes.topoform.io}
  spec: {group: topoform.io, scope: Cluster, names: {kind: Probe, plural: probes}}
CustomResourceDefinitionVersion: {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
PersistentVolumeClaim: {<<: *claim, metadata: {name: data}}
PersistentVolumeClaimTemplate: *claim
Volume: {name: second}
TopologySpreadConstraint: {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}
PodAffinityTerm: {topologyKey: zone, labelSelector: {}}
TypedObjectReference: {apiGroup: topoform.io, kind: Probe, name: topoform-probe}
CrossVersionObjectReference: {apiVersion: apps/v1, kind: Deployment, name: topoform-probe}
discovery.k8s.io/v1/EndpointSlice: {addressType: FQDN}
Endpoint: {addresses: [probe.topoform.io]}
