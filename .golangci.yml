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
        topology-comes-first:
          files: ["${base-path}/topology/*.go"]
          deny:
            - {pkg: github.com/topoform/topoform/render, desc: "facts flow from topology to render"}
            - {pkg: github.com/topoform/topoform/apply, desc: "facts flow from topology to render to apply"}
            - {pkg: github.com/topoform/topoform/release, desc: "release calls topology"}
        render-never-applies:
          files: ["${base-path}/render/**"]
          deny:
            - {pkg: github.com/topoform/topoform/apply, desc: "objects flow from render to apply"}
            - {pkg: github.com/topoform/topoform/release, desc: "release calls render"}
        apply-knows-only-objects:
          files: ["${base-path}/apply/*.go"]
          deny:
            - {pkg: github.com/topoform/topoform/render, desc: "apply takes objects, wherever they came from"}
            - {pkg: github.com/topoform/topoform/topology, desc: "apply takes objects, wherever they came from"}
            - {pkg: github.com/topoform/topoform/release, desc: "release calls apply"}
            - {pkg: github.com/topoform/topoform/internal/etcd, desc: "membership plugs in through apply.Resizer"}
            - {pkg: go.etcd.io, desc: "membership plugs in through apply.Resizer"}
        etcd-only-on-request:
          files: ["${base-path}/release/**", "${base-path}/golden/**", "!$test"]
          deny:
            - {pkg: github.com/topoform/topoform/etcd, desc: "a caller that needs it sets Runner.Resizers"}
            - {pkg: github.com/topoform/topoform/internal/etcd, desc: "a caller that needs it sets Runner.Resizers"}
        pure-packages:
          files: ["${base-path}/apply/internal/**", "!$test"]
          deny:
            - {pkg: github.com/topoform/topoform/cluster, desc: "these packages send no request"}
            - {pkg: k8s.io/client-go/rest, desc: "these packages send no request"}
        no-stack-traces:
          files: ["!$test", "!${base-path}/internal/parallel/**", "!${base-path}/internal/test*/**", "!${base-path}/hack/**"]
          deny:
            - {pkg: golang.org/x/sync/errgroup, desc: "parallel.Group turns a panic into an error"}
        no-test-code-in-the-product:
          files: ["!$test", "!${base-path}/internal/test*/**", "!${base-path}/hack/**"]
          deny:
            - {pkg: github.com/topoform/topoform/internal/test, desc: "it is for tests"}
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
