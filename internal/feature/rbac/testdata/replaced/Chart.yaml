apiVersion: v2
name: replaced
version: 1.0.0
