# Written by hand, so that the example works with no cluster. topoform detect --save replaces it.
kubeVersion: v1.34.0
controlPlane: {mode: HighlyAvailable, zones: [a, b, c]}
workers: {mode: HighlyAvailable, zones: [a, b, c]}
