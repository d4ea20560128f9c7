export CGO_ENABLED := 0

GOLANGCI_LINT ?= golangci-lint
MODULES := $(dir $(shell find . -name go.mod -not -path '*/testdata/*'))

.PHONY: build test test-slow lint

build: ## Build a static bin/topoform.
	go build -o bin/topoform ./cmd/topoform

# GOFLAGS also reaches the binaries that tests build, and GORACE makes a race in one of those end it.
RACE_DETECTOR := CGO_ENABLED=1 GOFLAGS=-race GORACE=halt_on_error=1
CONCURRENT := ./apply ./cluster ./golden ./release ./operator ./internal/base/parallel ./internal/feature/matrix
# These repeat hundreds of times what the other tests do once, which takes too long under the detector.
REPETITIVE := 'Walk|FaultAtEveryRequest|WouldNotFit|PassesTheCheck|LargeRelease'

test: ## Run the tests. The first run fetches etcd and kube-apiserver into the user's cache. RACE=1 needs a C compiler.
ifdef RACE
	go test -timeout 20m $$(go list ./... | grep -vxF "$$(go list $(CONCURRENT))")
	go test -timeout 20m -run $(REPETITIVE) $(CONCURRENT)
	$(RACE_DETECTOR) go test -timeout 20m -skip $(REPETITIVE) $(CONCURRENT)
else
	go test -timeout 20m ./...
endif

test-slow: ## Run the long scenarios too.
	TOPOFORM_SLOW=1 go test -timeout 90m -p 1 ./...

lint: ## Run golangci-lint, and go vet on every module.
	$(GOLANGCI_LINT) run ./...
	for module in $(MODULES); do go -C $$module vet ./... || exit; done

.PHONY: demo image

demo: build ## Run the operator on a local control plane, and grow that from one node to three zones.
	go run ./hack/demo bin/topoform hack/demo/topoform.yaml

.PHONY: clusters screenshot

clusters: ## Run the three local clusters of docs/tutorial.md until Ctrl-C.
	go run ./hack/clusters bin/kubeconfig

screenshot: build ## Regenerate the README's picture from a real run.
	go run ./hack/screenshot bin docs/terminal.svg

ARCH ?= amd64,arm64

image: ## Write an OCI image to dist/image. CHARTS=DIR adds /charts, and PUSH=REFERENCE pushes it.
	go run ./hack/image -arch '$(ARCH)' -charts '$(CHARTS)' -push '$(PUSH)'

.PHONY: bench dist

bench: ## Time topoform beside Helm and helmfile. BENCH='-rows lifecycle -charts fleet' runs a part.
	go run ./hack/bench $(BENCH)

PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64

dist: ## Write an archive for each platform, and their checksums, to dist/.
	go run ./hack/dist -platforms '$(PLATFORMS)'

.PHONY: golden
golden: ## Rewrite the golden files of the built-in charts, the example and the tests.
	TOPOFORM_UPDATE_GOLDEN=1 go test ./golden -count=1 -run 'TestFixture|TestBuiltinCharts|TestTheExample'
	cd examples/fleet && go run ../../cmd/topoform render -c topoform.yaml -l 'tier!=secrets' --gitops --output-dir rendered
