releases:
  - name: shop
    namespace: shop
    chart: ./chart
    values: [values.yaml.gotmpl]
    # The chart has a value for its replicas, but none for a budget, for spreading or for routing.
    fit:
      - {target: Deployment/shop, with: [replicas]}
      - {target: Service/shop, with: [trafficDistribution]}
golden:
  topologies: [SingleReplica, MultiZone]
  kubeVersions: [1.30, 1.34]
