apiVersion: v2
name: wide
version: 1.0.0
