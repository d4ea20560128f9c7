apiVersion: v1
kind: ConfigMap
metadata: {name: site, namespace: kube-public}
data: {region: north}
---
apiVersion: v1
kind: Secret
metadata: {name: mail}
stringData: {password: Fr0mLookup}
