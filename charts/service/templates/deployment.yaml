{{- $container := pick .Values "command" "args" "envFrom" "readinessProbe" "livenessProbe" "startupProbe" "resources" }}
{{- $ports := list }}
{{- range .Values.ports }}
{{- $port := dict "name" .name "containerPort" .containerPort "protocol" (.protocol | default "TCP") }}
{{- $ports = append $ports $port }}
{{- if and (eq $port.protocol "TCP") (not $container.readinessProbe) }}
{{- $_ := set $container "readinessProbe" (dict "tcpSocket" (dict "port" .name)) }}
{{- end }}
{{- end }}

{{- $volumes := .Values.volumes | default list }}
{{- $mounts := .Values.volumeMounts | default list }}
{{- $ownTmp := false }}
{{- range $mounts }}{{ $ownTmp = or $ownTmp (eq .mountPath "/tmp") }}{{ end }}
{{- if not $ownTmp }}
{{- $volumes = append $volumes (dict "name" "tmp" "emptyDir" (dict "medium" "Memory")) }}
{{- $mounts = append $mounts (dict "name" "tmp" "mountPath" "/tmp") }}
{{- end }}
{{- $_ := set $container "ports" $ports }}
{{- $_ := set $container "volumeMounts" $mounts }}
{{- $pod := set (pick .Values "imagePullSecrets" "priorityClassName" "serviceAccountName") "volumes" $volumes -}}

apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "library.metadata" . | nindent 2 }}
spec:
  replicas: {{ include "library.replicas" . }}
  strategy:
    {{- include "library.rollout" . | nindent 4 }}
  selector:
    matchLabels:
      {{- include "library.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "library.podLabels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- include "library.textMap" . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: {{ not (empty .Values.serviceAccountName) }}
      securityContext:
        {{- include "library.podSecurityContext" . | nindent 8 }}
      {{- include "library.placement" (dict "root" . "spread" (include "library.redundant" .)) | nindent 6 }}
      containers:
        - name: app
          image: {{ toJson .Values.image }}
          securityContext:
            {{- include "library.securityContext" . | nindent 12 }}
          {{- with .Values.env }}
          env:
            {{- include "library.env" . | nindent 12 }}
          {{- end }}
          {{- include "library.present" $container | nindent 10 }}
      {{- include "library.present" $pod | nindent 6 }}
