apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: moose.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: moose, kind: Moose}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
