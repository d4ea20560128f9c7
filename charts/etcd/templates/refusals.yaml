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
{{- if and $tls.enabled (not $tls.memberSecret) }}
{{- /* If one apply both dropped a CA and added one, topoform would give the new CA the dropped one's generated value. */}}
{{- $had := dig "metadata" "annotations" "topoform.io/authorities" "1" . | splitList " " }}
{{- $wanted := toStrings $tls.authorities }}
{{- $highest := 0 }}
{{- $dropped := false }}
{{- range $had }}{{ $highest = max $highest . }}{{ $dropped = or $dropped (not (has . $wanted)) }}{{ end }}
{{- range $wanted }}
{{- if has . $had }}
{{- else if eq . (first $wanted) }}
{{- fail (printf "CA %s must be trusted before it signs: apply tls.authorities={%s,%[1]s}, then {%[1]s,%[2]s}, then {%[1]s}" . (first $had)) }}
{{- else if or $dropped (le (int .) $highest) }}
{{- fail (printf "tls.authorities has %s now: add and drop CAs one at a time, and give a new one a higher number" (join "," $had)) }}
{{- end }}
{{- end }}
{{- end }}
{{- range .spec.volumeClaimTemplates }}
{{- if ne (.spec.storageClassName | default "") ($.Values.storage.className | default "") }}
{{- fail "storage.className cannot change, since the members keep their volumes: restore a backup into a new release" }}
{{- end }}
{{- end }}
{{- end }}

{{- if and .Values.witnessZone (gt (include "etcd.members" . | int) 5) }}
{{- fail "with a witnessZone there can be 5 members at most" }}
{{- end }}

{{- /* In mode revision, etcd would read 1h as that many nanoseconds' worth of revisions, and never compact. */}}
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
{{- else if regexMatch "^--?quota-backend-bytes(=|$)" . }}
{{- fail (printf "extraArgs cannot have %s: set quotaBytes" .) }}
{{- end }}
{{- end }}

{{- if gt (len .Release.Name) 52 }}
{{- fail "the release's name can have 52 characters at most, or its StatefulSet could make no pods" }}
{{- end }}
