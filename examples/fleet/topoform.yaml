defaults: {namespace: shop, createNamespace: true, atomic: true}

environments:
  edge:
    kubeContext: edge
    facts: facts/edge.yaml
    values: {domain: edge.example.com}
  stage:
    kubeContext: stage
    facts: facts/stage.yaml
    values: {domain: stage.example.com}
  prod:
    kubeContext: prod
    facts: facts/prod.yaml
    values: {domain: example.com}

releases:
  - name: network
    chart: ./manifests/network
    labels: {tier: platform}

  - name: credentials
    chart: ./manifests/credentials
    labels: {tier: secrets}
    values: [secrets/shop.sops.yaml]

  - name: cache
    chart: builtin:service
    labels: {tier: app}
    only: [stage, prod]
    values:
      - {image: docker.io/library/memcached:1.6-alpine, ports: [{name: memcache, containerPort: 11211}]}

  - name: web
    chart: builtin:service
    labels: {tier: app}
    needs: [network, credentials, cache]
    values: [values/web.yaml.gotmpl]
    environments:
      stage: {set: [image=docker.io/nginxinc/nginx-unprivileged:1.29-alpine]} # A new image goes here first.
