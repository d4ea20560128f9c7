{{- if and .Values.tls.enabled (not .Values.tls.memberSecret) }}
{{- $service := printf "%s.%s" .Release.Name .Release.Namespace }}
{{- $names := list "localhost" .Release.Name $service }}
{{- /* A wildcard covers every ordinal, so a resize leaves the certificate alone. */}}
{{- range list (printf "%s.svc" $service) (include "etcd.peerDomain" . | printf "*.%s") }}
{{- $names = concat $names (list . (printf "%s.%s" . $.Values.clusterDomain)) }}
{{- end }}
{{- include "etcd.makeAuthorities" . }}
{{- $ca := .Values.tls.signer }}
{{- $trusted := "" }}
{{- range .Values.tls.generated }}{{ $trusted = print $trusted .Cert }}{{ end }}
{{- $member := genSignedCert "member" (list "127.0.0.1" "::1") (.Values.tls.extraNames | default list | concat $names) 365 $ca }}
{{- /* If etcd's own authentication is turned on, it uses the common name as the user name. */}}
{{- $client := genSignedCert "root" list list 365 $ca }}
{{- range $suffix, $certificate := dict "member" $member "client" $client }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "etcd.metadata" (dict "root" $ "suffix" $suffix) | nindent 2 }}
type: kubernetes.io/tls
data:
  ca.crt: {{ b64enc $trusted }}
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
{{- end }}
{{- end }}
