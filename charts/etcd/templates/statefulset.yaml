{{- $members := include "etcd.members" . }}
{{- $scheme := include "etcd.scheme" . }}
{{- $domain := include "etcd.peerDomain" . }}
{{- $selector := merge (include "library.selectorLabels" . | fromYaml) (.Values.selectorLabels | default dict) }}
{{- /* etcd reads its CAs only as it starts, so a change of them must restart it. */}}
{{- $trusted := list }}
{{- $signer := "" }}
{{- if .Values.tls.memberSecret }}
{{- with lookup "v1" "Secret" .Release.Namespace .Values.tls.memberSecret | dig "data" "ca.crt" "" }}
{{- $trusted = b64dec . | sha256sum | list }}
{{- end }}
{{- else if .Values.tls.enabled }}
{{- include "etcd.makeAuthorities" . }}
{{- range $number, $ca := .Values.tls.generated }}{{ $trusted = sha256sum $ca.Cert | printf "%s:%s" $number | append $trusted }}{{ end }}
{{- /* Include the number: a rollback can give an old number the current CA, and that must be refused as a change of CA. */}}
{{- $signer = sha256sum .Values.tls.signer.Cert | printf "%04d:%s" (first .Values.tls.authorities | int) }}
{{- end }}
{{- $podAnnotations := .Values.podAnnotations | default dict | deepCopy }}
{{- with $trusted }}{{ $_ := join " " . | set $podAnnotations "topoform.io/trusted-cas" }}{{ end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "library.metadata" . | nindent 2 }}
  annotations:
    topoform.io/membership: etcd
    topoform.io/members: {{ quote $members }}
    {{- if .Values.tls.enabled }}
    topoform.io/client-secret: {{ include "etcd.clientSecret" . | toJson }}
    {{- end }}
    {{- with $signer }}
    topoform.io/authorities: {{ join " " $.Values.tls.authorities | quote }}
    topoform.io/signing-ca: {{ quote . }}
    {{- end }}
    {{- with .Values.witnessZone }}
    topoform.io/witness-zone: {{ toJson . }}
    {{- end }}
spec:
  replicas: {{ $members }}
  serviceName: {{ .Release.Name }}-peer
  {{- /* No member is ready before a quorum runs, so none may wait for another. */}}
  podManagementPolicy: Parallel
  {{- /* topoform restarts outdated pods itself, when the quorum allows. */}}
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      {{- include "library.textMap" $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "library.textMap" (merge (dict) $selector (.Values.podLabels | default dict)) | nindent 8 }}
      {{- with $podAnnotations }}
      annotations:
        {{- include "library.textMap" . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- /* A Service named etcd would set ETCD_* variables, which etcd reads as flags. */}}
      enableServiceLinks: false
      securityContext:
        {{- include "library.podSecurityContext" . | nindent 8 }}
      {{- include "etcd.placement" . | nindent 6 }}
      {{- with include "library.present" (pick .Values "imagePullSecrets" "priorityClassName") }}
      {{- nindent 6 . }}
      {{- end }}
      containers:
        - name: etcd
          image: {{ toJson .Values.image }}
          command: [/usr/local/bin/etcd]
          args:
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls={{ $scheme }}://0.0.0.0:2379
            - --listen-peer-urls={{ $scheme }}://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls={{ $scheme }}://$(POD_NAME).{{ $domain }}:2379
            - --initial-advertise-peer-urls={{ $scheme }}://$(POD_NAME).{{ $domain }}:2380
            - --quota-backend-bytes={{ include "etcd.quota" . }}
            {{- $founding := include "etcd.liveFounding" . | fromJson }}
            {{- if or (not $founding) $founding.FOUNDING_FLAG }}
            - $(FOUNDING_FLAG)
            {{- end }}
            {{- /* The hash check at compaction is nearly free. The periodic check reads every key, so it runs only daily. */}}
            - --feature-gates=CompactHashCheck=true,StopGRPCServiceOnDefrag=true
            - --corrupt-check-time=24h
            - --auto-compaction-mode={{ .Values.autoCompaction.mode }}
            - {{ include "library.text" .Values.autoCompaction.retention | mustFromJson | printf "--auto-compaction-retention=%s" | toJson }}
            {{- if .Values.tls.enabled }}
            {{- range list "" "peer-" }}
            - --{{ . }}client-cert-auth
            - --{{ . }}trusted-ca-file=/etc/etcd/tls/ca.crt
            - --{{ . }}cert-file=/etc/etcd/tls/tls.crt
            - --{{ . }}key-file=/etc/etcd/tls/tls.key
            {{- end }}
            {{- /* A peer is known by the names in its certificate. Reverse DNS lags behind a pod's new address. */}}
            - --peer-cert-allowed-hostname=$(POD_NAME).{{ $domain }}
            - --peer-skip-client-san-verification
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          envFrom:
            - configMapRef: {name: {{ .Release.Name }}-founding}
            - configMapRef: {name: {{ .Release.Name }}-members, optional: true}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          {{- /* /livez does not depend on other members, so a learner passes it. /readyz needs a voting member with a quorum. */}}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 450
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            {{- /* A new member finds out from the Raft log that it is a learner, so it can pass one probe before that. */}}
            successThreshold: 2
          {{- /* This is how topoform learns that a member has lost its data. */}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- include "library.securityContext" . | nindent 12 }}
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /etc/etcd/tls, readOnly: true}
      {{- /* etcd reads its certificate anew for each connection, so a renewal restarts nothing. */}}
      volumes:
        - name: tls
          secret:
            secretName: {{ .Values.tls.memberSecret | default (printf "%s-member" .Release.Name) | toJson }}
            {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ toJson . }}
        {{- end }}
        resources:
          requests:
            storage: {{ toJson .Values.storage.size }}
