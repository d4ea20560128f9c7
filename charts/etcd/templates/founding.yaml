{{- /*
etcd reads these only when it has no data. Once the cluster is bootstrapped, topoform overrides them with
the ConfigMap NAME-members. They never change, or the pods of a larger size could bootstrap a second cluster.
*/}}
{{- $data := include "etcd.liveFounding" . | fromJson }}
{{- if not $data }}
{{- $founders := include "etcd.members" . | int }}
{{- $kept := printf "data-%s-0" .Release.Name | lookup "v1" "PersistentVolumeClaim" .Release.Namespace }}
{{- if or $kept (and .Values.witnessZone (gt $founders 3)) }}
{{- /* The other members join as learners, because the first has existing data or because their zones need checking. */}}
{{- $founders = 1 }}
{{- end }}
{{- $peers := list }}
{{- range until $founders }}
{{- $pod := printf "%s-%d" $.Release.Name . }}
{{- $peers = printf "%s=%s://%s.%s:2380" $pod (include "etcd.scheme" $) $pod (include "etcd.peerDomain" $) | append $peers }}
{{- end }}
{{- $data = dict "ETCD_INITIAL_CLUSTER_STATE" "new" "ETCD_INITIAL_CLUSTER" (join "," $peers) }}
{{- $_ := printf "%s/%s" .Release.Namespace .Release.Name | set $data "ETCD_INITIAL_CLUSTER_TOKEN" }}
{{- /* This is etcd's default. During the bootstrap, topoform overrides it with a flag that blocks writes. */}}
{{- $_ := set $data "FOUNDING_FLAG" "--logger=zap" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "etcd.metadata" (dict "root" . "suffix" "founding") | nindent 2 }}
immutable: true
data:
  {{- toYaml $data | nindent 2 }}
