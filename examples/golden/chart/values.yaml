image: registry.example/shop:1.4.0
replicas: 1
