{{/*
Where a pod runs, as keys of its spec: dict "root" $ "spread" BOOL.
It reads .Values.pool, .Values.nodeSelector and .Values.tolerations. Spreading is a preference, so that
a pod whose node or zone is gone can still run beside another.
*/}}
{{- define "library.placement" -}}
{{- $values := .root.Values }}
{{- $selector := dict "matchLabels" (include "library.selectorLabels" .root | fromYaml) }}
{{- $spec := dict }}
{{- $affinity := dict }}
{{- $tolerations := $values.tolerations | default list }}

{{- /* An external control plane has no nodes here. */}}
{{- if and (eq ($values.pool | default "") "controlPlane") (ne (include "library.pool" .root | fromJson).mode "External") }}
{{- $terms := list }}
{{- range list "node-role.kubernetes.io/control-plane" "node-role.kubernetes.io/master" }}
{{- /* Only OpenShift still has nodes with the old label alone, and selecting by it draws a warning. */}}
{{- if or (empty $terms) ($.root.Capabilities.APIVersions.Has "config.openshift.io/v1") }}
{{- $terms = dict "matchExpressions" (list (dict "key" . "operator" "Exists")) | append $terms }}
{{- end }}
{{- $tolerations = dict "key" . "operator" "Exists" "effect" "NoSchedule" | append $tolerations }}
{{- end }}
{{- /* RKE2 and k3s keep pods off their servers with these. */}}
{{- $tolerations = dict "key" "node-role.kubernetes.io/etcd" "operator" "Exists" "effect" "NoExecute" | append $tolerations }}
{{- $tolerations = dict "key" "CriticalAddonsOnly" "operator" "Exists" | append $tolerations }}
{{- $_ := set $affinity "nodeAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms)) }}
{{- end }}

{{- if .spread }}
{{- $apart := dict "weight" 100 "podAffinityTerm" (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $selector) }}
{{- $zones := dict "maxSkew" 1 "topologyKey" "topology.kubernetes.io/zone" "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" $selector }}
{{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $apart)) }}
{{- $_ := set $spec "topologySpreadConstraints" (list $zones) }}
{{- end }}

{{- with $affinity }}{{ $_ := set $spec "affinity" . }}{{ end }}
{{- with $tolerations }}{{ $_ := set $spec "tolerations" . }}{{ end }}
{{- $nodes := merge (dict) ($values.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") -}}
nodeSelector:
  {{- include "library.textMap" $nodes | nindent 2 }}
{{- with $spec }}
{{ toYaml . }}
{{- end }}
{{- end }}
