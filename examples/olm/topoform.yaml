# OLM v1 as cluster-olm-operator runs it: two releases of one chart. See README.md for the directory operator-controller.
releases:
  - name: catalogd
    chart: ./operator-controller/helm/olmv1
    values: [operator-controller/openshift/helm/catalogd.yaml, olm.yaml.gotmpl]
    substitute: [CATALOGD_IMAGE, LOG_VERBOSITY=2]
    fit:
      - {target: Deployment/*, with: [proxy]}

  - name: operator-controller
    chart: ./operator-controller/helm/olmv1
    values: [operator-controller/openshift/helm/operator-controller.yaml, olm.yaml.gotmpl]
    substitute: [OPERATOR_CONTROLLER_IMAGE, LOG_VERBOSITY=2]
    fit:
      - {target: Deployment/*, with: [proxy]}

operator:
  clusterOperator: olm
