apiVersion: v2
name: library
description: What the built-in charts share, so that each follows the topology in the same way.
type: library
version: 0.1.0
