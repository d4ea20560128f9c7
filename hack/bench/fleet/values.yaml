apps: 100
replicas: 2
# Only the first service's settings hold this, so a new value changes one object.
edition: first
# Adds a test hook. It is a ConfigMap, because the benchmark's control plane runs no pods.
test: false
