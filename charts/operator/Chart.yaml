apiVersion: v2
name: operator
description: topoform itself, keeping a release file applied with no more permissions than its releases need.
type: application
version: 0.1.0
dependencies:
  - name: library
    version: 0.1.0
