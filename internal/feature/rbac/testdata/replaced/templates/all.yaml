apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: replaced}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Values.role }}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: replaced}
value: {{ .Values.priority }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: never-replaced}
---
apiVersion: v1
kind: Namespace
metadata: {name: never-replaced}
