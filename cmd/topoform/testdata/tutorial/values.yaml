fullnameOverride: ""
replicas: 1
podDisruptionBudget: {}
topologySpreadConstraints: []
resources: {}
