# 1, 3, 5, 7 or 9. Unset, it is 3 from three nodes up and else 1, but never fewer than there are:
# only a number here shrinks a cluster.
members: null

# The zone of a tie-breaker between two sites. It gets one member at most, which is relieved of leadership.
witnessZone: ""

image: gcr.io/etcd-development/etcd:v3.7.4
imagePullSecrets: []

storage:
  size: 8Gi
  className: ""

# etcd refuses writes once its database is this large: bytes, or a quantity such as 4Gi. Unset, it is 2Gi, or
# half of a smaller volume, since a defragmentation makes a copy.
quotaBytes: null
autoCompaction:
  # periodic, with a duration, or revision, with a number of revisions.
  mode: periodic
  retention: 1h
extraArgs: []

tls:
  # This cannot change once the cluster exists.
  enabled: true
  # Your own Secrets, in place of generated ones: both or neither, each with tls.crt, tls.key and ca.crt.
  # The members' certificate is for server and client use, and names *.NAME-peer.NAMESPACE.svc.
  memberSecret: ""
  clientSecret: ""
  # Numbers for the generated CAs. All are trusted, and the first signs. To rotate, apply [1, 2], [2, 1] and [2].
  authorities: [1]
  # More names for the generated certificate of the members.
  extraNames: []
clusterDomain: cluster.local

service:
  annotations: {}
  # auto, off, PreferClose, PreferSameZone or PreferSameNode.
  trafficDistribution: auto

resources:
  requests: {cpu: 100m, memory: 256Mi}

# workers or controlPlane.
pool: workers
nodeSelector: {}
tolerations: []
priorityClassName: ""

# podLabels stay out of the StatefulSet's selector. selectorLabels join it, and changing them migrates it.
podLabels: {}
selectorLabels: {}
podAnnotations: {}
podSecurityContext: {}
securityContext: {}
