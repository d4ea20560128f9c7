// Fields writes the table of internal/kube/kubeapi: which fields each release of Kubernetes declares, keeps and requires.
//
//	go generate ./internal/kube/kubeapi
//
// A field is "declared" if it is in the release's OpenAPI schema, "kept" if an apiserver with default feature gates
// stores it rather than dropping it, "gated" if a feature gate can change that, and "required" if validation rejects an
// object without it.
//
// For each release that testcluster can start, the program sends dry runs to a real apiserver (server.go). For later
// releases it reads the published schemas, the comments of the API types and the list of feature gates (release.go).
// The answers accumulate in a tree (tree.go), which is then printed (format.go). A run takes a few minutes.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

// published lists one version of each release that is newer than testcluster's, up to [kubeapi.Newest].
var published = []string{"1.35.12", "1.36.8", "1.37.3"}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: fields FILE")
	}
	if err := generate(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(ctx context.Context, file string) error {
	t := newTree()
	for _, version := range testcluster.AllVersions() {
		if err := t.addFromAPIServer(ctx, version); err != nil {
			return fmt.Errorf("%s: %w", version, err)
		}
	}
	for _, version := range published {
		if err := t.addPublished(version); err != nil {
			return fmt.Errorf("%s: %w", version, err)
		}
	}
	return os.WriteFile(file, t.format(), 0o600)
}

func (t *tree) addFromAPIServer(ctx context.Context, version string) error {
	control, err := testcluster.Launch(testcluster.Options{Version: version})
	if err != nil {
		return err
	}
	defer control.Close()
	server, err := connect(ctx, control.Client)
	if err != nil {
		return err
	}
	r, err := server.readRelease(ctx, version)
	if err != nil {
		return err
	}
	places := t.declare(r)
	for _, place := range places {
		server.findRequired(ctx, r, place)
	}
	for _, place := range places {
		t.decideKept(r, place, func(field kubeapi.Path) kubeapi.Answer { return server.probe(ctx, field) })
	}
	return nil
}

func (t *tree) addPublished(version string) error {
	r, err := readPublished(version)
	if err != nil {
		return err
	}
	for _, place := range t.declare(r) {
		t.decideKept(r, place, nil)
		t.inheritRequired(r, place)
	}
	return nil
}
