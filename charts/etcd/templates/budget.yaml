{{- if ge (include "etcd.members" . | int) 3 -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "library.metadata" . | nindent 2 }}
spec:
  {{- /*
  This follows the replicas through a resize: 2 of 2, 2 of 3, 3 of 4, 4 of 5. It is a quorum even when one
  of the pods is a member that has just been removed. A learner is not ready, so it does not count.
  */}}
  minAvailable: 66%
  selector:
    matchLabels:
      {{- include "library.selectorLabels" . | nindent 6 }}
{{- end }}
