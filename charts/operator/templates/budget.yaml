{{- if include "library.redundant" . }}
{{- include "library.budget" (dict "root" . "evictUnhealthy" true) }}
{{- end }}
