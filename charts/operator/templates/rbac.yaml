{{- $rbac := .Values.rbac | default dict }}
{{- $name := printf "topoform:%s:%s" .Release.Namespace .Release.Name }}
{{- $secrets := list (print "topoform.operator." .Release.Name) }}
{{- if (.Values.bundle | default dict).location }}
{{- /* The last good bundle is kept in as many of these as it takes. */}}
{{- range until 16 }}{{ $secrets = printf "topoform.bundle.%s.%d" $.Release.Name . | append $secrets }}{{ end }}
{{- end }}
{{- $own := list
  (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "create"))
  (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "get" "list" "watch" "update") "resourceNames" (list .Release.Name))
  (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get" "create" "patch") "resourceNames" $secrets)
  (dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create"))
}}

{{- /* The rules by namespace, with "" for the whole cluster. */}}
{{- $scopes := deepCopy ($rbac.namespaceRules | default dict) }}
{{- $_ := set $scopes .Release.Namespace (concat $own (get $scopes .Release.Namespace | default list)) }}
{{- with $rbac.clusterRules }}{{ $_ := set $scopes "" . }}{{ end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "library.metadata" . | nindent 2 }}

{{- range without ($rbac.createNamespaces | default list) .Release.Namespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ toJson . }}
  annotations:
    helm.sh/resource-policy: keep
{{- end }}

{{- range $namespace, $rules := $scopes }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $name "namespace" $namespace "labels" (include "library.selectorLabels" $ | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "library.present" $metadata | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "library.present" $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ toJson $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $.Release.Name | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
