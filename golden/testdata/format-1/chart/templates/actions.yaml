{{- $declared := randAlphaNum 12 }}
{{- $assigned := "" }}
{{- $assigned = randAlphaNum 12 }}
{{- $table := dict "first" (randAlphaNum 12) "second" (randAlphaNum 12) }}
{{- $_ := set $table "third" (uuidv4) }}
apiVersion: v1
kind: ConfigMap
metadata: {name: actions}
data:
  declared: {{ $declared | quote }}
  assigned: {{ $assigned | quote }}
  dict: {{ toJson $table | quote }}
  key: {{ randAlphaNum 12 | quote }}
  twice: "{{ randAlphaNum 12 }} {{ randAlphaNum 12 }}"
  piped: {{ 12 | randAlphaNum | b64enc | quote }}
  default: {{ .Values.absent | default (randAlphaNum 12) | quote }}
  checksum: {{ randAlphaNum 12 | sha256sum | quote }}
  condition: {{ if $drawn := randAlpha 12 }}{{ $drawn }}{{ end }}
  with: {{ with randAlpha 12 }}{{ . }}{{ end }}
  numeric: {{ randNumeric 12 | quote }}
  ascii: {{ randAscii 12 | quote }}
  bytes: {{ randBytes 12 | quote }}
  int: {{ randInt 0 1000000 | quote }}
  shuffle: {{ shuffle "abcdefghijkl" }}
  file: |
    user={{ randAlpha 12 }}
    env:
      - name: FIRST
        value: {{ randAlpha 12 }}
      - name: SECOND
        value: {{ randAlpha 12 }}
