replicas: 1
password: Hunter2
