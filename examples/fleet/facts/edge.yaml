# Written by hand, so that the example works with no cluster. topoform detect --save replaces it.
kubeVersion: v1.30.0
controlPlane: {mode: SingleReplica}
workers: {mode: SingleReplica}
