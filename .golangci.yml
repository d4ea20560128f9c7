version: "2"

run:
  tests: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - intrange
    - misspell
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        only-render-imports-helm:
          files: ["!${base-path}/render/**", "!$test"]
          deny:
            - {pkg: helm.sh/helm, desc: "only render imports Helm, so that a new Helm is a change in one place"}
        # Imports run one way, down the layers of docs/architecture.md. Each rule lists what of this module a layer may import.
        base:
          list-mode: lax
          files: ["${base-path}/internal/base/**", "!$test"]
          deny: &upwards [{pkg: github.com/topoform/topoform/, desc: "it is not in a layer below this one: see docs/architecture.md"}]
          allow:
            - github.com/topoform/topoform/internal/base
        manifest:
          list-mode: lax
          files: ["${base-path}/manifest/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/topoform/topoform/internal/base
        kube:
          list-mode: lax
          files: ["${base-path}/internal/kube/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/topoform/topoform/internal/base
            - github.com/topoform/topoform/manifest
            - github.com/topoform/topoform/internal/kube
        cluster:
          list-mode: lax
          files: ["${base-path}/cluster/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/topoform/topoform/internal/base
            - github.com/topoform/topoform/internal/kube
        topology:
          list-mode: lax
          files: ["${base-path}/topology/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/topoform/topoform/internal/base
            - github.com/topoform/topoform/manifest
            - github.com/topoform/topoform/internal/kube
            - github.com/topoform/topoform/cluster
        inspect:
          list-mode: lax
          files: ["${base-path}/internal/inspect/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/topoform/topoform/internal/base
            - github.com/topoform/topoform/manifest
            - github.com/topoform/topoform/internal/kube
            - github.com/topoform/topoform/cluster
            - github.com/topoform/topoform/topology
            - github.com/topoform/topoform/internal/inspect
        render:
          list-mode: lax
          files: ["${base-path}/render/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/topoform/topoform/internal/base
            - github.com/topoform/topoform/manifest
            - github.com/topoform/topoform/internal/kube
            - github.com/topoform/topoform/topology
            - github.com/topoform/topoform/internal/inspect
            - github.com/topoform/topoform/charts
            - github.com/topoform/topoform/render
        apply:
          list-mode: lax
          files: ["${base-path}/apply/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/topoform/topoform/internal/base
            - github.com/topoform/topoform/manifest
            - github.com/topoform/topoform/internal/kube
            - github.com/topoform/topoform/cluster
            - github.com/topoform/topoform/internal/inspect/immutable
            - github.com/topoform/topoform/apply
        format:
          list-mode: lax
          files: ["${base-path}/internal/format/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/topoform/topoform/internal/base
            - github.com/topoform/topoform/cluster
            - github.com/topoform/topoform/render/remote
            - github.com/topoform/topoform/internal/format
        release:
          list-mode: lax
          files: ["${base-path}/release/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/topoform/topoform/internal/base
            - github.com/topoform/topoform/manifest
            - github.com/topoform/topoform/internal/kube
            - github.com/topoform/topoform/cluster
            - github.com/topoform/topoform/topology
            - github.com/topoform/topoform/internal/inspect
            - github.com/topoform/topoform/render
            - github.com/topoform/topoform/apply
            - github.com/topoform/topoform/internal/format
            - github.com/topoform/topoform/release
        feature:
          list-mode: lax
          files: ["${base-path}/internal/feature/**", "${base-path}/etcd/**", "${base-path}/golden/**", "${base-path}/operator/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/topoform/topoform/internal/base
            - github.com/topoform/topoform/manifest
            - github.com/topoform/topoform/internal/kube
            - github.com/topoform/topoform/cluster
            - github.com/topoform/topoform/topology
            - github.com/topoform/topoform/internal/inspect
            - github.com/topoform/topoform/render
            - github.com/topoform/topoform/apply
            - github.com/topoform/topoform/internal/format
            - github.com/topoform/topoform/release
            - github.com/topoform/topoform/internal/feature
            - github.com/topoform/topoform/etcd
        etcd-only-on-request:
          files: ["${base-path}/golden/**", "!$test"]
          deny:
            - {pkg: github.com/topoform/topoform/etcd, desc: "a caller that needs it sets Runner.Resizers"}
            - {pkg: github.com/topoform/topoform/internal/feature/etcd, desc: "a caller that needs it sets Runner.Resizers"}
        pure-packages:
          files: ["${base-path}/apply/internal/**", "!$test"]
          deny:
            - {pkg: github.com/topoform/topoform/cluster, desc: "these packages send no request"}
            - {pkg: k8s.io/client-go/rest, desc: "these packages send no request"}
        no-stack-traces:
          files: ["!$test", "!${base-path}/internal/base/parallel/**", "!${base-path}/internal/testing/**", "!${base-path}/hack/**"]
          deny:
            - {pkg: golang.org/x/sync/errgroup, desc: "parallel.Group turns a panic into an error"}
        no-test-code-in-the-product:
          files: ["!$test", "!${base-path}/internal/testing/**", "!${base-path}/hack/**"]
          deny:
            - {pkg: github.com/topoform/topoform/internal/testing, desc: "it is for tests"}
            - {pkg: sigs.k8s.io/controller-runtime, desc: "it is here for envtest alone"}
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: file-length-limit
          arguments: [{max: 400}]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/topoform/topoform]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
