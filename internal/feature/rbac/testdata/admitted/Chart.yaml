apiVersion: v2
name: admitted
version: 1.0.0
