# topoform golden file, format 1: "shop/SingleReplica-1.30.yaml" from "../topoform.yaml"
# Secret values are masked. Do not edit: run topoform golden --update.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 1
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
        - envFrom:
            - secretRef:
                name: shop
          image: registry.example/shop:1.4.0
          name: shop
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
