# topoform golden file, format 1: "operator/DualReplica-1.34.yaml" from "topoform.yaml"
# Secret values are masked. Do not edit: run topoform golden --update.
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/instance: operator
    app.kubernetes.io/name: operator
  name: operator
  namespace: demo
data:
  topoform.yaml: |
    releases:
    - chart: builtin:service
      name: web
immutable: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: operator
    app.kubernetes.io/name: operator
  name: operator
  namespace: demo
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: operator
      app.kubernetes.io/name: operator
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
    type: RollingUpdate
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp
      labels:
        app.kubernetes.io/instance: operator
        app.kubernetes.io/name: operator
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - podAffinityTerm:
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/instance: operator
                    app.kubernetes.io/name: operator
                topologyKey: kubernetes.io/hostname
              weight: 100
      containers:
        - args:
            - run
            - --config=/etc/topoform/topoform.yaml
            - --namespace=demo
            - --name=operator
            - --listen=:8080
          env:
            - name: XDG_CACHE_HOME
              value: /tmp
          image: localhost/topoform:latest
          imagePullPolicy: IfNotPresent
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          name: topoform
          ports:
            - containerPort: 8080
              name: metrics
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - mountPath: /etc/topoform
              name: config
              readOnly: true
            - mountPath: /tmp
              name: tmp
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: operator
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/instance: operator
              app.kubernetes.io/name: operator
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
      volumes:
        - configMap:
            name: operator
          name: config
        - emptyDir: {}
          name: tmp
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: operator
    app.kubernetes.io/name: operator
  name: topoform:demo:operator
  namespace: demo
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resourceNames:
      - operator
    resources:
      - leases
    verbs:
      - get
      - list
      - watch
      - update
  - apiGroups:
      - ""
    resourceNames:
      - topoform.operator.operator
    resources:
      - secrets
    verbs:
      - get
      - create
      - patch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: operator
    app.kubernetes.io/name: operator
  name: topoform:demo:operator
  namespace: demo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: topoform:demo:operator
subjects:
  - kind: ServiceAccount
    name: operator
    namespace: demo
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: operator
    app.kubernetes.io/name: operator
  name: operator
  namespace: demo
spec:
  clusterIP: None
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
  selector:
    app.kubernetes.io/instance: operator
    app.kubernetes.io/name: operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: operator
    app.kubernetes.io/name: operator
  name: operator
  namespace: demo
