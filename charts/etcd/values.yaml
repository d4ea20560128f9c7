# The number of members: 1, 3, 5, 7 or 9. The default is 3 on three nodes or more, and otherwise 1.
# The default never drops below the current size, so only a number here shrinks a cluster.
members: null

# A third zone that breaks the tie between two sites. It gets at most one voting member, and topoform
# transfers leadership away from that member.
witnessZone: ""

# The tag must show etcd's version, even next to a digest, so that topoform can check an upgrade.
image: gcr.io/etcd-development/etcd:v3.7.4
imagePullSecrets: []

# Each member's claim. The size can grow but not shrink, and the class cannot change.
storage:
  size: 8Gi
  className: ""

# etcd rejects writes once its database is this large. Give bytes, or a quantity such as 4Gi. The default is 2Gi,
# or half of the volume if that is less, because defragmentation needs room for a copy of the database.
quotaBytes: null
autoCompaction:
  # How much history etcd keeps. In mode periodic, retention is a duration. In mode revision, it is a number
  # of revisions.
  mode: periodic
  retention: 1h
# More flags for etcd. Flags that membership depends on are refused.
extraArgs: []

tls:
  # This cannot change once the cluster exists.
  enabled: true
  # To use your own certificates, set both of these. Each Secret needs tls.crt, tls.key and ca.crt.
  # The members' certificate must allow server and client use, and name *.NAME-peer.NAMESPACE.svc.
  memberSecret: ""
  clientSecret: ""
  # The generated CAs, by number. All are trusted, and the first one signs. To rotate the CA, apply [1, 2],
  # then [2, 1], and then [2].
  authorities: [1]
  # More DNS names for the members' generated certificate.
  extraNames: []
clusterDomain: cluster.local

service:
  annotations: {}
  # One of auto, off, PreferClose, PreferSameZone or PreferSameNode.
  trafficDistribution: auto

resources:
  requests: {cpu: 100m, memory: 256Mi}

# The pool of nodes to run on: workers or controlPlane. Its size decides the default number of members.
pool: workers
nodeSelector: {}
tolerations: []
priorityClassName: ""

# Both label the pods. selectorLabels also join the selector, so changing them migrates the StatefulSet.
podLabels: {}
selectorLabels: {}
podAnnotations: {}
podSecurityContext: {}
securityContext: {}
