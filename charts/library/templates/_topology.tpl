{{/*
A chart's topology.yaml.gotmpl copies facts to .Values.topology, under their own names, and .Values.pool
picks "workers" or "controlPlane". Under plain Helm there are no facts, which stands for a single node.
*/}}

{{/* The chosen pool, as JSON: include "library.pool" . | fromJson */}}
{{- define "library.pool" -}}
{{- $single := dict "mode" "SingleReplica" "zones" list "replicas" 1 "pdb" false "quorum" 1 }}
{{- get (.Values.topology | default dict) (.Values.pool | default "workers") | default dict | deepCopy | mergeOverwrite $single | toJson }}
{{- end }}

{{/* The replicas of a stateless workload: .Values.replicas if it is set, to 0 too, or else the pool's. */}}
{{- define "library.replicas" -}}
{{- kindIs "invalid" .Values.replicas | ternary (include "library.pool" . | fromJson).replicas .Values.replicas | int }}
{{- end }}

{{/* Not empty if a stateless workload has several replicas, and several nodes to keep them on. */}}
{{- define "library.redundant" -}}
{{- if and (include "library.pool" . | fromJson).pdb (gt (include "library.replicas" . | int) 1) }}true{{ end }}
{{- end }}

{{/*
A Deployment's strategy. Redundant replicas make room first, so that a rollout needs no third node and
leaves them on different ones. A lone replica is stopped only once its successor is ready.
*/}}
{{- define "library.rollout" -}}
{{- $redundant := include "library.redundant" . | empty | not -}}
type: RollingUpdate
rollingUpdate:
  maxSurge: {{ $redundant | ternary 0 1 }}
  maxUnavailable: {{ $redundant | ternary 1 0 }}
{{- end }}

{{/*
A PodDisruptionBudget that lets one pod go at a time: dict "root" $ "evictUnhealthy" BOOL.
Evicting unhealthy pods keeps a crash loop from holding up a drain, but is not for members of a quorum.
*/}}
{{- define "library.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "library.metadata" .root | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- if and .evictUnhealthy (dig "supports" "unhealthyPodEvictionPolicy" true (.root.Values.topology | default dict)) }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "library.selectorLabels" .root | nindent 6 }}
{{- end }}

{{/*
A Service's trafficDistribution line, or nothing: dict "root" $ "value" VALUE.
VALUE is auto for what the cluster supports, off (which YAML reads as false), or a value to send as it is.
*/}}
{{- define "library.trafficDistribution" -}}
{{- $value := .value | default "off" | toString }}
{{- if eq $value "auto" }}
{{- $value = get (.root.Values.topology | default dict) "trafficDistribution" | default "off" }}
{{- end }}
{{- if ne $value "off" -}}
trafficDistribution: {{ toJson $value }}
{{- end }}
{{- end }}
