apiVersion: v2
name: fleet
description: Any number of small services, five objects each, for benchmarks.
version: 1.0.0
