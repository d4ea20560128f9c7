# topoform golden file, format 2: "credentials/prod.yaml" from "../topoform.yaml"
# Secret values are masked. Do not edit: run topoform golden --update.
---
apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  DATABASE_PASSWORD: '***'
