{{/* Both contexts meet the "restricted" Pod Security Standard. A key in the values replaces the key here. */}}

{{/*
A pod's securityContext, with .Values.podSecurityContext. OpenShift picks the IDs itself, and refuses others.
In its own privileged namespaces it picks none, and an image that would run as root could not start.
*/}}
{{- define "library.podSecurityContext" -}}
{{- $context := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- $privileged := list "default" "kube-public" "kube-system" "openshift" "openshift-infra" "openshift-node" }}
{{- if or (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) (has .Release.Namespace $privileged) }}
{{- $context = merge $context (dict "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532) }}
{{- end }}
{{- range $key, $value := .Values.podSecurityContext }}{{ $_ := set $context $key $value }}{{ end }}
{{- toYaml $context }}
{{- end }}

{{/* A container's securityContext, with .Values.securityContext. */}}
{{- define "library.securityContext" -}}
{{- $context := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{- range $key, $value := .Values.securityContext }}{{ $_ := set $context $key $value }}{{ end }}
{{- toYaml $context }}
{{- end }}
