apiVersion: example.com/v1
kind: Moose
metadata: {name: wide}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: wide}
data:
  found: {{ lookup "v1" "ConfigMap" "kube-system" "settings" | empty | not | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: wide}
rules:
  - {apiGroups: [""], resources: [endpoints], verbs: [get]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
  {{- if .Values.redundant }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [wide], verbs: [update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: wide-aggregate}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {wide: "true"}}]
{{- range list "wide" "system:auth-delegator" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "wide-{{ . }}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ . }}"}
subjects: [{kind: ServiceAccount, name: default, namespace: {{ $.Release.Namespace }}}]
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: migration
  annotations: {helm.sh/hook: pre-upgrade}
---
apiVersion: v1
kind: Pod
metadata:
  name: test
  annotations: {helm.sh/hook: test}
{{- if .Values.redundant }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: wide}
spec: {maxUnavailable: 1}
{{- end }}
