apiVersion: v2
name: preview
version: 1.0.0
