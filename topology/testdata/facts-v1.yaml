source: openshift
kubeVersion: v1.33.4+k3s1
controlPlane:
  mode: HighlyAvailable
  nodes: 3
  zones:
  - "1"
  - "2"
  replicas: 2
  pdb: true
  quorum: 3
workers:
  mode: SingleReplica
  nodes: 0
  zones: []
  replicas: 1
  pdb: false
  quorum: 1
trafficDistribution: ""
supports:
  trafficDistribution: []
  unhealthyPodEvictionPolicy: false
openshift:
  featureSet: TechPreviewNoUpgrade
  featureGates:
    enabled:
    - A
    disabled:
    - B
  proxy:
    httpProxy: http://proxy:3128
    httpsProxy: ""
    noProxy: .svc
apiVersions:
- v1
- v1/Pod
