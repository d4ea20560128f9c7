kubeContext: prod
topology: facts.yaml
helm: 4
x-careful: &careful
  atomic: true
  timeout: 10m
releases:
  - name: db
    chart: postgresql
    repo: https://charts.example
    version: 1.10
    caFile: ca.pem
    certFile: /etc/client.pem
    keyFile: ../client.key
    insecureSkipTLSVerify: false
    plainHTTP: false
    topology: highlyavailable
    helm: 3
  - name: web
    namespace: shop
    createNamespace: true
    needs: [db]
    chart: ./web
    values: [base.yaml, {debug: yes}]
    set: [a=1]
    setString: [b=1]
    setJSON: ['c=[1]']
    setFile: ['d=a,b.txt']
    setLiteral: [e=1]
    skipSchemaValidation: true
    kubeVersion: 1.30
    apiVersions: [example.com/v1]
    postRenderer: ./kustomize.sh
    postRendererArgs: [prod]
    patches:
      - {target: Deployment/web-*, patch: {spec: {minReadySeconds: 5}}}
    substitute: [IMAGE, VERBOSITY=2]
    fit:
      - {target: Deployment/agent, with: [replicas, evictable], pool: workers, tolerate: [{key: gpu, operator: Exists}]}
    waive:
      - {target: Deployment/agent, rules: [not-spread]}
    ignore:
      - {target: Deployment/web, paths: [/spec/replicas]}
    noHooks: true
    adopt: true
    allowDelete: [PersistentVolumeClaim/cache]
    recreate: [StatefulSet/cache]
    wait: false
    skipCRDs: true
    test: true
    noWait: [Job/reindex-*]
    backup: {schedule: "0 * * * *", to: "s3://bucket/etcd", keep: 48, secret: s3}
    healthCheckExprs:
      - apiVersion: example.com/v1
        kind: Database
        inProgress: status.phase == 'Creating'
        failed: status.phase == 'Failed'
        current: status.conditions.exists(c, c.type == 'Synced' && c.status == 'True')
    <<: *careful
golden:
  dir: golden
  topologies: [SingleReplica, facts.yaml]
  kubeVersions: [1.30, 1.34]
  mask:
    - {target: Secret/*, paths: [/data/*]}
  lookup: [live.yaml]
operator:
  clusterOperator: shop
