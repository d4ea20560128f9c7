# Written by hand, so that the example works with no cluster. topoform detect --save replaces it.
kubeVersion: v1.33.0
controlPlane: {mode: SingleReplica}
workers: {mode: HighlyAvailable, nodes: 2}
