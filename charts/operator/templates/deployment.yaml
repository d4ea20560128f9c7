{{- /* Listing the files puts them into the pod template, so it is done only where folders need it. */}}
{{- $config := dict "name" .Release.Name }}
{{- $paths := include "operator.files" . | fromJson | keys | sortAlpha }}
{{- if contains "/" (join "" $paths) }}
{{- $items := list }}
{{- range $paths }}{{ $items = dict "key" (include "operator.key" .) "path" . | append $items }}{{ end }}
{{- $_ := set $config "items" $items }}
{{- end }}
{{- $volumes := list (dict "name" "config" "configMap" $config) (dict "name" "tmp" "emptyDir" dict) }}
{{- $mounts := list (dict "name" "config" "mountPath" "/etc/topoform" "readOnly" true) (dict "name" "tmp" "mountPath" "/tmp") }}
{{- $args := list "run" "--config=/etc/topoform/topoform.yaml" (print "--namespace=" .Release.Namespace) (print "--name=" .Release.Name) (print "--listen=:" (int .Values.port)) }}
{{- $annotations := merge (dict) (.Values.podAnnotations | default dict) (dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "tmp") -}}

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
      annotations:
        {{- include "library.textMap" $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      securityContext:
        {{- include "library.podSecurityContext" . | nindent 8 }}
      {{- include "library.placement" (dict "root" . "spread" (include "library.redundant" .)) | nindent 6 }}
      containers:
        - name: topoform
          image: {{ toJson .Values.image }}
          args:
            {{- concat $args (.Values.extraArgs | default list) | toYaml | nindent 12 }}
          env:
            {{- /* Fetched charts are kept there, and outlive the exit that follows a change of topology. */}}
            {{- include "library.env" (merge (dict) (.Values.env | default dict) (dict "XDG_CACHE_HOME" "/tmp")) | nindent 12 }}
          ports:
            - {name: metrics, containerPort: {{ int .Values.port }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- include "library.securityContext" . | nindent 12 }}
          {{- $container := pick .Values "imagePullPolicy" "envFrom" "resources" }}
          {{- include "library.present" (set $container "volumeMounts" (concat $mounts (.Values.volumeMounts | default list))) | nindent 10 }}
      {{- $pod := pick .Values "imagePullSecrets" "priorityClassName" }}
      {{- include "library.present" (set $pod "volumes" (concat $volumes (.Values.volumes | default list))) | nindent 6 }}
