releases:
  - name: web
    namespace: shop
    createNamespace: true
    chart: ./chart
    values: [web.yaml.gotmpl]
    wait: false # The control plane has no kubelet, so no pod ever runs.
