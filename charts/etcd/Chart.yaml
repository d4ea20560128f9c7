apiVersion: v2
name: etcd
description: An etcd cluster whose size follows the topology, and which topoform resizes one member at a time.
type: application
version: 0.1.0
appVersion: v3.7.4
dependencies:
  - name: library
    version: 0.1.0
