# The built-in charts on every profile. After a change that is meant: make golden
releases:
  - {name: service, namespace: demo, chart: "builtin:service"}
  - {name: etcd, namespace: demo, chart: "builtin:etcd"}
  - name: operator
    namespace: demo
    chart: "builtin:operator"
    values:
      - config:
          releases: [{name: web, chart: "builtin:service"}]
golden:
  dir: .
  kubeVersions: [1.34]
