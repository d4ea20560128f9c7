# topoform golden file, format 1: "shop/MultiZone-1.34.yaml" from "../topoform.yaml"
# Secret values are masked. Do not edit: run topoform golden --update.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - podAffinityTerm:
                labelSelector:
                  matchLabels:
                    app: shop
                topologyKey: kubernetes.io/hostname
              weight: 100
      containers:
        - envFrom:
            - secretRef:
                name: shop
          image: registry.example/shop:1.4.0
          name: shop
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app: shop
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shop
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: shop
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  SESSION_KEY: '***'
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  ports:
    - port: 80
      targetPort: 8080
  selector:
    app: shop
  trafficDistribution: PreferSameZone
