# The files in golden/ were written by the last topoform with records of format 1. Nothing in this folder changes.
releases:
  - {name: draws, chart: ./chart, values: [values.yaml.gotmpl]}
golden:
  topologies: [HighlyAvailable]
