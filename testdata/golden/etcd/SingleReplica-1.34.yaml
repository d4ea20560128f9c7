# topoform golden file, format 1: "etcd/SingleReplica-1.34.yaml" from "topoform.yaml"
# Secret values are masked. Do not edit: run topoform golden --update.
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: etcd
  name: etcd-founding
  namespace: demo
data:
  ETCD_INITIAL_CLUSTER: etcd-0=https://etcd-0.etcd-peer.demo.svc:2380
  ETCD_INITIAL_CLUSTER_STATE: new
  ETCD_INITIAL_CLUSTER_TOKEN: demo/etcd
  FOUNDING_FLAG: --logger=zap
immutable: true
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: etcd
  name: etcd-client
  namespace: demo
data:
  ca.crt: '***'
  tls.crt: '***'
  tls.key: '***'
type: kubernetes.io/tls
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: etcd
  name: etcd-member
  namespace: demo
data:
  ca.crt: '***'
  tls.crt: '***'
  tls.key: '***'
type: kubernetes.io/tls
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: etcd
  name: etcd
  namespace: demo
spec:
  ports:
    - name: client
      port: 2379
      targetPort: client
  selector:
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: etcd
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: etcd
  name: etcd-peer
  namespace: demo
spec:
  clusterIP: None
  ports:
    - name: client
      port: 2379
      targetPort: client
    - name: peer
      port: 2380
      targetPort: peer
    - name: metrics
      port: 2381
      targetPort: metrics
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: etcd
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    topoform.io/authorities: "1"
    topoform.io/client-secret: etcd-client
    topoform.io/members: "1"
    topoform.io/membership: etcd
    topoform.io/signing-ca: 0001:***
  labels:
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: etcd
  name: etcd
  namespace: demo
spec:
  podManagementPolicy: Parallel
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: etcd
      app.kubernetes.io/name: etcd
  serviceName: etcd-peer
  template:
    metadata:
      annotations:
        topoform.io/trusted-cas: 0001:***
      labels:
        app.kubernetes.io/instance: etcd
        app.kubernetes.io/name: etcd
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - podAffinityTerm:
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/instance: etcd
                    app.kubernetes.io/name: etcd
                topologyKey: kubernetes.io/hostname
              weight: 100
      automountServiceAccountToken: false
      containers:
        - args:
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=https://0.0.0.0:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=https://$(POD_NAME).etcd-peer.demo.svc:2379
            - --initial-advertise-peer-urls=https://$(POD_NAME).etcd-peer.demo.svc:2380
            - --quota-backend-bytes=2147483648
            - $(FOUNDING_FLAG)
            - --feature-gates=CompactHashCheck=true,StopGRPCServiceOnDefrag=true
            - --corrupt-check-time=24h
            - --auto-compaction-mode=periodic
            - --auto-compaction-retention=1h
            - --client-cert-auth
            - --trusted-ca-file=/etc/etcd/tls/ca.crt
            - --cert-file=/etc/etcd/tls/tls.crt
            - --key-file=/etc/etcd/tls/tls.key
            - --peer-client-cert-auth
            - --peer-trusted-ca-file=/etc/etcd/tls/ca.crt
            - --peer-cert-file=/etc/etcd/tls/tls.crt
            - --peer-key-file=/etc/etcd/tls/tls.key
            - --peer-cert-allowed-hostname=$(POD_NAME).etcd-peer.demo.svc
            - --peer-skip-client-san-verification
          command:
            - /usr/local/bin/etcd
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          envFrom:
            - configMapRef:
                name: etcd-founding
            - configMapRef:
                name: etcd-members
                optional: true
          image: gcr.io/etcd-development/etcd:v3.7.4
          livenessProbe:
            failureThreshold: 12
            httpGet:
              path: /livez
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 10
          name: etcd
          ports:
            - containerPort: 2379
              name: client
            - containerPort: 2380
              name: peer
            - containerPort: 2381
              name: metrics
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
            successThreshold: 2
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          startupProbe:
            failureThreshold: 450
            httpGet:
              path: /livez
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - mountPath: /var/lib/etcd
              name: data
            - mountPath: /etc/etcd/tls
              name: tls
              readOnly: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/instance: etcd
              app.kubernetes.io/name: etcd
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
      volumes:
        - name: tls
          secret:
            secretName: etcd-member
  updateStrategy:
    type: OnDelete
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes:
          - ReadWriteOnce
        resources:
          requests:
            storage: 8Gi
