releases:
  - name: shop
    chart: ./chart
    values: [values.yaml.gotmpl]
golden:
  topologies: [SingleReplica, HighlyAvailable]
  kubeVersions: [1.30, 1.34]
  lookup: [cluster.yaml]
  mask:
    - {target: ConfigMap/*, paths: [/data/token]}
