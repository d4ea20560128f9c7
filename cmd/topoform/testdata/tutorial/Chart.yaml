# A small stand-in for the public chart of docs/tutorial.md, since tests have no internet. It has that chart's name and
# version, and just enough of its values and objects for the tutorial's commands to print the same lines.
apiVersion: v2
name: prometheus-blackbox-exporter
version: 11.17.2
