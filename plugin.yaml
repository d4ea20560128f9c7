# Makes topoform a Helm plugin: `helm plugin install` this directory, or an unpacked release archive.
name: topoform
version: 0.1.0
usage: render charts for the cluster at hand, and apply them with server-side apply
description: Runs topoform, which takes Helm's flags. See `helm topoform help`.
platformCommand:
  - command: ${HELM_PLUGIN_DIR}/bin/topoform
platformHooks:
  # A checkout is built. A release archive already holds the program.
  install: &build
    - os: windows
      command: cmd
      args: [/c, if, exist, "${HELM_PLUGIN_DIR}\\go.mod", go, build, -C, "${HELM_PLUGIN_DIR}", -o, bin/, ./cmd/topoform]
    - command: sh
      args: [-c, 'cd "$HELM_PLUGIN_DIR" && if [ -f go.mod ]; then go build -o bin/ ./cmd/topoform; fi']
  update: *build
