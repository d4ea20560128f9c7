// Screenshot writes the README's picture of a terminal, from a real run of topoform on a real control plane.
// Run it with `make screenshot`.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/topoform/topoform/internal/testing/screenshot"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: screenshot DIRECTORY-OF-TOPOFORM SVG-TO-WRITE")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(binDir, path string) error {
	binDir, err := filepath.Abs(binDir)
	if err != nil {
		return err
	}
	cluster, err := testcluster.Launch(testcluster.Options{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	picture, err := screenshot.Take(context.Background(), cluster, binDir)
	if err != nil {
		return err
	}
	return os.WriteFile(path, picture, 0o644)
}
