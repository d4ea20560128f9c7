apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cache-stays-inside
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/instance: cache}
  ingress:
    - from: [podSelector: {}]
