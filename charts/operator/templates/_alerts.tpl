{{/* The alert rules, given the matcher for one operator's metrics. */}}
{{- define "operator.alerts" -}}
{{- $release := "Release {{ $labels.namespace }}/{{ $labels.release }}" }}
{{- $status := "topoform status {{ $labels.release }} -n {{ $labels.namespace }}" }}
{{- $unlessSuspended := printf "unless topoform_release_suspended%s == 1" . -}}
- alert: TopoformOperatorDown
  expr: absent(topoform_leader{{ . }} == 1)
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: No replica of the operator leads.
    description: No change is applied, and no drift is repaired. See the logs of its pods.
- alert: TopoformInputsNotLoading
  expr: topoform_inputs_loaded{{ . }} == 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The release file or the newest bundle is not in force.
    description: The last good inputs run on, and drift is repaired. topoform status -A says why.
- alert: TopoformReleaseFailing
  expr: topoform_release_healthy{{ . }} == 0 {{ $unlessSuspended }}
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: A release does not load, does not apply, or is unhealthy.
    description: {{ printf "%s has been failing for 15 minutes. %s says why." $release $status | toJson }}
- alert: TopoformReleaseStale
  expr: time() - topoform_release_last_success_timestamp_seconds{{ . }} > 3600 {{ $unlessSuspended }}
  labels: {severity: warning}
  annotations:
    summary: A release has not been applied for an hour.
    description: {{ printf "%s should be applied every 10 minutes. See %s." $release $status | toJson }}
- alert: TopoformObjectContested
  expr: topoform_release_contested_objects{{ . }} > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Someone keeps changing an object back.
    description: {{ printf "%s is repaired less and less often. The Event FieldContested names the object and the rival." $release | toJson }}
- alert: TopoformReleaseSuspended
  expr: topoform_release_suspended{{ . }} == 1
  for: 24h
  labels: {severity: info}
  annotations:
    summary: A release has been suspended for a day.
    description: {{ printf "%s gets no change and no repair until topoform resume." $release | toJson }}
- alert: TopoformEtcdNoQuorum
  expr: topoform_etcd_quorum{{ . }} == 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: An etcd has no quorum.
    description: {{ printf "%s takes no write. See %s." $release $status | toJson }}
- alert: TopoformEtcdBackupFailing
  expr: increase(topoform_etcd_backup_errors_total{{ . }}[2h]) > 0 unless increase(topoform_etcd_backups_total{{ . }}[2h]) > 0
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: The scheduled backups of an etcd fail.
    description: {{ printf "%s has had no backup since they began to fail. The Event BackupFailed says why." $release | toJson }}
{{- end }}
