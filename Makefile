export CGO_ENABLED := 0

GOLANGCI_LINT ?= golangci-lint
MODULES := $(dir $(shell find . -name go.mod -not -path '*/testdata/*'))

.PHONY: build test test-slow lint

build: ## Build a static bin/topoform.
	go build -o bin/topoform ./cmd/topoform

test: ## Run the tests. The first run fetches etcd and kube-apiserver into the user's cache.
	go test -timeout 20m ./...

test-slow: ## Run the long scenarios too.
	TOPOFORM_SLOW=1 go test -timeout 90m -p 1 ./...

lint: ## Run golangci-lint, and go vet on every module.
	$(GOLANGCI_LINT) run ./...
	for module in $(MODULES); do go -C $$module vet ./... || exit; done
