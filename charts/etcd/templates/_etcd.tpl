{{/* The wanted size. Unless it is given, it is never below what the cluster has, or had when its release was deleted. */}}
{{- define "etcd.members" -}}
{{- if .Values.members }}
{{- .Values.members | int }}
{{- else }}
{{- $had := lookup "apps/v1" "StatefulSet" .Release.Namespace .Release.Name | dig "metadata" "annotations" "topoform.io/members" "" }}
{{- if not $had }}
{{- $had = printf "%s-members" .Release.Name | lookup "v1" "ConfigMap" .Release.Namespace | dig "metadata" "annotations" "topoform.io/pods" "1" }}
{{- end }}
{{- $odd := div (int $had) 2 | mul 2 | add1 }}
{{- max $odd (include "library.pool" . | fromJson).quorum }}
{{- end }}
{{- end }}

{{/* The name, namespace and labels of an object: dict "root" $ "suffix" TEXT. */}}
{{- define "etcd.metadata" -}}
{{- $metadata := include "library.metadata" .root | fromYaml }}
{{- set $metadata "name" (printf "%s-%s" $metadata.name .suffix) | toYaml }}
{{- end }}

{{- define "etcd.peerDomain" -}}
{{ .Release.Name }}-peer.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "etcd.scheme" -}}
{{ .Values.tls.enabled | ternary "https" "http" }}
{{- end }}

{{- define "etcd.clientSecret" -}}
{{ .Values.tls.clientSecret | default (printf "%s-client" .Release.Name) }}
{{- end }}

{{/*
The library's placement. With a witness zone, the spread over zones is binding and the witness comes last:
so it gets the third member, and the sites get the fourth and fifth.
*/}}
{{- define "etcd.placement" -}}
{{- $spec := include "library.placement" (dict "root" . "spread" true) | fromYaml }}
{{- with .Values.witnessZone }}
{{- /* A zone that is down must not count as an empty one, or no pod could come back in the others. */}}
{{- $_ := dict "whenUnsatisfiable" "DoNotSchedule" "nodeTaintsPolicy" "Honor" | mergeOverwrite (first $spec.topologySpreadConstraints) }}
{{- $sites := dict "key" "topology.kubernetes.io/zone" "operator" "NotIn" "values" (list .) }}
{{- $preference := dict "weight" 100 "preference" (dict "matchExpressions" (list $sites)) }}
{{- $_ := merge $spec.affinity (dict "nodeAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $preference))) }}
{{- end }}
{{- toYaml $spec }}
{{- end }}
