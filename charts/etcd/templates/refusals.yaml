{{- $tls := .Values.tls }}
{{- if ne (empty $tls.memberSecret) (empty $tls.clientSecret) }}
{{- fail "set both tls.memberSecret and tls.clientSecret, or neither" }}
{{- end }}
{{- if and $tls.memberSecret (not $tls.enabled) }}
{{- fail "tls.memberSecret is set but tls.enabled is false: unset one of them" }}
{{- end }}

{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace .Release.Name }}
{{- if eq $tls.enabled (dig "metadata" "annotations" "topoform.io/client-secret" "" . | empty) }}
{{- fail "tls.enabled cannot change, since the members know each other by URL: restore a backup into a new release" }}
{{- end }}
{{- end }}

{{- if and .Values.witnessZone (gt (include "etcd.members" . | int) 5) }}
{{- fail "with a witnessZone there can be 5 members at most" }}
{{- end }}

{{- /* By revision, etcd would take 1h for its count of nanoseconds, and never compact. */}}
{{- $retention := include "library.text" .Values.autoCompaction.retention | mustFromJson }}
{{- if not (regexMatch "^[0-9]*$" $retention) }}
{{- if eq .Values.autoCompaction.mode "revision" }}
{{- fail (printf "autoCompaction.retention is %s: in mode revision it must be a number of revisions, such as 10000" $retention) }}
{{- else if not (regexMatch "^([0-9]*[.]?[0-9]+(h|m|s|ms|us|ns))+$" $retention) }}
{{- fail (printf "autoCompaction.retention is %s: it must be a number of hours, or a duration such as 30m or 24h" $retention) }}
{{- end }}
{{- end }}

{{- range .Values.extraArgs }}
{{- if regexMatch "^--?(initial-cluster|initial-cluster-state|initial-cluster-token|initial-advertise-peer-urls|discovery-srv|discovery-endpoints|force-new-cluster|name|data-dir|wal-dir|config-file|log-outputs)(=|$)|^--?max-learners=0$" . }}
{{- fail (printf "extraArgs cannot have %s: safe changes of membership depend on that setting" .) }}
{{- end }}
{{- end }}

{{- if gt (len .Release.Name) 52 }}
{{- fail "the release's name can have 52 characters at most, or its StatefulSet could make no pods" }}
{{- end }}
