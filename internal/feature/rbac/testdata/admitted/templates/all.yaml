{{- with .Values.owner }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: owned
  ownerReferences: [{apiVersion: v1, kind: ServiceAccount, name: owner, uid: {{ quote . }}, blockOwnerDeletion: true}]
{{- end }}
---
{{ .Values.object }}
