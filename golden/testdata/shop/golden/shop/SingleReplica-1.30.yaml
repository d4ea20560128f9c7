# topoform golden file, format 1: "shop/SingleReplica-1.30.yaml" from "../topoform.yaml"
# Secret values are masked. Do not edit: run topoform golden --update.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
  namespace: default
data:
  authorization: Basic ***
  built: "2025-01-01 00:00:00"
  instance: 5e1462e1-0587-44e9-9af3-9ef0ac50602e
  kubernetes: "30"
  mail: '***'
  region: north
  shop.conf: |
    listen 80
    workers 4
    database password=***
  token: '***'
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
      annotations:
        checksum/secret: '***'
      labels:
        app: shop
    spec:
      containers:
        - image: shop:1
          name: shop
---
apiVersion: v1
kind: Secret
metadata:
  name: shop
data:
  ca.key: '***'
  password: '***'
  session: '***'
