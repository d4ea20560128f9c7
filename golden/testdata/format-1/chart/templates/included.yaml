apiVersion: v1
kind: ConfigMap
metadata: {name: included}
data:
  key: {{ randAlpha 12 }}
  helper: {{ include "plain" "given" }}
