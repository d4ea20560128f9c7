# Rendered by topoform render --gitops. Do not edit.
# Release file: ../../topoform.yaml
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: shop
