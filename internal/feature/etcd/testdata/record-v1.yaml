apiVersion: v1
kind: ConfigMap
metadata:
  name: etcd-members
  namespace: db
  resourceVersion: "7"
  annotations:
    topoform.io/format: "1"
    topoform.io/cluster-id: cdf818194e3a8c32
    topoform.io/pods: "2"
  ownerReferences:
    - {apiVersion: apps/v1, kind: StatefulSet, name: etcd, uid: set}
    - {apiVersion: v1, kind: PersistentVolumeClaim, name: data-etcd-0, uid: claim-0}
    - {apiVersion: v1, kind: PersistentVolumeClaim, name: data-etcd-1, uid: claim-1}
    - {apiVersion: v1, kind: PersistentVolumeClaim, name: data-etcd-2, uid: claim-2}
data:
  ETCD_INITIAL_CLUSTER_STATE: existing
  ETCD_INITIAL_CLUSTER: etcd-0.joined=https://etcd-0.etcd-peer.db.svc:2380,etcd-1=https://etcd-1.etcd-peer.db.svc:2380
