apiVersion: v2
name: service
description: A stateless workload whose replicas, budget, spread and traffic distribution follow the topology.
type: application
version: 0.1.0
dependencies:
  - name: library
    version: 0.1.0
