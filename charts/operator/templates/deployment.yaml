{{- /* Listing the files puts them into the pod template, so it is done only where directories need it. */}}
{{- $config := dict "name" .Release.Name }}
{{- $paths := include "operator.files" . | fromJson | keys | sortAlpha }}
{{- if contains "/" (join "" $paths) }}
{{- $items := list }}
{{- range $paths }}{{ $items = dict "key" (include "operator.key" .) "path" . | append $items }}{{ end }}
{{- $_ := set $config "items" $items }}
{{- end }}
{{- $volumes := list (dict "name" "config" "configMap" $config) (dict "name" "tmp" "emptyDir" dict) }}
{{- $mounts := list (dict "name" "config" "mountPath" "/etc/topoform" "readOnly" true) (dict "name" "tmp" "mountPath" "/tmp") }}

{{- $bundle := .Values.bundle | default dict }}
{{- if gt (list .Values.config $bundle.location $bundle.packed | compact | len) 1 }}
{{- fail "give only one of config, bundle.location and bundle.packed" }}
{{- end }}
{{- $source := $bundle.location | default (empty $bundle.packed | ternary "/etc/topoform/topoform.yaml" "/run/topoform/bundle") }}
{{- $args := list "run" (print (empty $bundle.packed | ternary "--config=" "--packed=") $source) (print "--namespace=" .Release.Namespace) (print "--name=" .Release.Name) (print "--listen=:" (int .Values.port)) }}
{{- with .Values.environment }}{{ $args = print "--environment=" . | append $args }}{{ end }}
{{- with $bundle.interval }}{{ $args = print "--interval=" . | append $args }}{{ end }}
{{- if $bundle.plainHTTP }}{{ $args = append $args "--plain-http" }}{{ end }}
{{- if $bundle.allowPostRenderer }}{{ $args = append $args "--allow-post-renderer" }}{{ end }}
{{- range $bundle.allowEnv }}{{ $args = print "--allow-env=" . | append $args }}{{ end }}
{{- if $bundle.publicKey }}{{ $args = append $args "--verify-key=/run/topoform/cosign.pub" }}{{ end }}
{{- if $bundle.ca }}{{ $args = append $args "--ca-file=/run/topoform/ca.crt" }}{{ end }}

{{- /* Fetched charts are kept in the cache, and outlive the exit that follows a change of topology. */}}
{{- $env := dict "XDG_CACHE_HOME" "/tmp" }}
{{- if .Values.ageKey }}{{ $_ := set $env "SOPS_AGE_KEY_FILE" "/run/topoform/age.key" }}{{ end }}
{{- if $bundle.login }}{{ $_ := set $env "HELM_REGISTRY_CONFIG" "/run/topoform/config.json" }}{{ end }}
{{- if include "operator.secrets" . | fromJson }}
{{- $volumes = dict "name" "secrets" "secret" (dict "secretName" .Release.Name) | append $volumes }}
{{- $mounts = dict "name" "secrets" "mountPath" "/run/topoform" "readOnly" true | append $mounts }}
{{- end }}
{{- $annotations := merge (dict) (.Values.podAnnotations | default dict) (dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "tmp") }}
{{- /* The CA is read only at the start, so a new one takes a new pod. */}}
{{- with $bundle.ca }}{{ $_ := set $annotations "checksum/ca" (sha256sum .) }}{{ end -}}

apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "library.metadata" . | nindent 2 }}
spec:
  {{- /* There is no budget. Nothing renders this chart again when the cluster falls to one node, where one would block the drain. */}}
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
            {{- include "library.env" (merge (dict) (.Values.env | default dict) $env) | nindent 12 }}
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
