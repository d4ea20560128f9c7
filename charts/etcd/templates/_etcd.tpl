{{/* The desired size. The default is never below the cluster's current size, or its size when the release was deleted. */}}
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

{{/* The live cluster's bootstrap settings as JSON, or an empty object. */}}
{{- define "etcd.liveFounding" -}}
{{- printf "%s-founding" .Release.Name | lookup "v1" "ConfigMap" .Release.Namespace | dig "data" dict | toJson }}
{{- end }}

{{/* A quantity in bytes: dict "name" KEY "value" VALUE. */}}
{{- define "etcd.bytes" -}}
{{- $text := include "library.text" .value | mustFromJson }}
{{- $number := regexFind "^[0-9]*[.]?[0-9]+([eE][+]?[0-9]+)?" $text }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "Ki" 0x400 "Mi" 0x100000 "Gi" 0x40000000 "Ti" 0x10000000000 "Pi" 0x4000000000000 }}
{{- $unit := trimPrefix $number $text | get $units }}
{{- if not (and $number $unit) }}
{{- fail (printf "%s is %s: it must be a number of bytes, or a quantity such as 4Gi" .name $text) }}
{{- end }}
{{- mulf $number $unit | int64 }}
{{- end }}

{{/* The size of a member's volume. The live size wins if it is larger, because a volume cannot shrink. */}}
{{- define "etcd.volumeSize" -}}
{{- $size := .Values.storage.size }}
{{- range lookup "apps/v1" "StatefulSet" .Release.Namespace .Release.Name | dig "spec" "volumeClaimTemplates" list }}
{{- $had := .spec.resources.requests.storage }}
{{- if gt (include "etcd.bytes" (dict "name" "the live size" "value" $had) | int64) (include "etcd.bytes" (dict "name" "storage.size" "value" $size) | int64) }}
{{- $size = $had }}
{{- end }}
{{- end }}
{{- $size }}
{{- end }}

{{/* The quota in bytes. It must be below the volume's size, or etcd would crash on a full disk before reaching it. */}}
{{- define "etcd.quota" -}}
{{- $size := include "etcd.volumeSize" . }}
{{- $volume := include "etcd.bytes" (dict "name" "storage.size" "value" $size) | int64 }}
{{- $quota := div $volume 2 | min 2147483648 }}
{{- if not (kindIs "invalid" .Values.quotaBytes) }}
{{- $quota = include "etcd.bytes" (dict "name" "quotaBytes" "value" .Values.quotaBytes) | int64 }}
{{- end }}
{{- if lt $quota 1048576 }}
{{- fail (printf "quotaBytes is %d: it must be 1Mi at least" $quota) }}
{{- else if ge $quota $volume }}
{{- fail (printf "quotaBytes is %d, which a volume of %s cannot hold: lower it, or raise storage.size to twice as much" $quota $size) }}
{{- end }}
{{- $quota }}
{{- end }}

{{/*
Makes the CAs once for all templates, which must agree on them: .Values.tls.generated has them in the order of
their numbers, and .Values.tls.signer is the first that is listed.
*/}}
{{- define "etcd.makeAuthorities" -}}
{{- $tls := .Values.tls }}
{{- if not $tls.generated }}
{{- $keys := list }}
{{- range $tls.authorities }}{{ $keys = printf "%04d" (int .) | append $keys }}{{ end }}
{{- $generated := dict }}
{{- /* Range over strings, because topoform tells generated values apart by the range item only if it is a string. */}}
{{- range $key := sortAlpha (deepCopy $keys) }}
{{- $_ := genCA (eq $key "0001" | ternary "etcd" (printf "etcd-%d" (atoi $key))) 3650 | set $generated $key }}
{{- end }}
{{- $_ := set $tls "generated" $generated }}
{{- $_ := first $keys | get $generated | set $tls "signer" }}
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
The library's placement. With a witness zone, no zone may have a majority, even while another is down, and
the scheduler prefers the other zones.
*/}}
{{- define "etcd.placement" -}}
{{- $spec := include "library.placement" (dict "root" . "spread" true) | fromYaml }}
{{- with .Values.witnessZone }}
{{- /* With fewer zones than minDomains, skew is counted from 0: that makes maxSkew a limit for each zone. */}}
{{- $limit := dict "whenUnsatisfiable" "DoNotSchedule" "minDomains" 1000 "maxSkew" (div (include "etcd.members" $ | int) 2 | max 1) }}
{{- $limit = mergeOverwrite (first $spec.topologySpreadConstraints | deepCopy) $limit }}
{{- $_ := append $spec.topologySpreadConstraints $limit | set $spec "topologySpreadConstraints" }}
{{- $sites := dict "key" "topology.kubernetes.io/zone" "operator" "NotIn" "values" (list .) }}
{{- $preference := dict "weight" 100 "preference" (dict "matchExpressions" (list $sites)) }}
{{- $_ := merge $spec.affinity (dict "nodeAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $preference))) }}
{{- end }}
{{- toYaml $spec }}
{{- end }}
