// Image builds topoform's container image for several architectures, without a container runtime.
// Run it with `make image`.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// localName is the image that builtin:operator asks for by default.
const localName = "localhost/topoform:latest"

func main() {
	var (
		architectures = flag.String("arch", "amd64,arm64", "architectures, as GOARCH names them")
		charts        = flag.String("charts", "", "directory to put into the image as /charts")
		out           = flag.String("out", "dist/image", "directory for the OCI layout")
		reference     = flag.String("push", "", "also push to this reference, with the logins of docker or podman")
	)
	flag.Parse()
	log.SetFlags(0)

	binaries := map[string][]byte{}
	for arch := range strings.SplitSeq(*architectures, ",") {
		binary, err := compile(arch)
		if err != nil {
			log.Fatalf("building for %s: %v", arch, err)
		}
		binaries[arch] = binary
	}
	index, err := assemble(binaries, *charts)
	if err == nil {
		err = save(index, *out)
	}
	if err == nil && *reference != "" {
		err = push(index, *reference)
	}
	if err != nil {
		log.Fatal(err)
	}
	digest, _ := index.Digest() // It cannot fail, since save has already computed it.
	fmt.Println(*out, digest)
}

func compile(arch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "topoform-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "topoform")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "./cmd/topoform")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

// save writes the index as the only image of an OCI layout, and removes the blobs of earlier builds.
func save(index v1.ImageIndex, dir string) error {
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{"org.opencontainers.image.ref.name": "latest", "io.containerd.image.name": localName}
	if err := path.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	unused, err := path.GarbageCollect()
	for _, blob := range unused {
		if err := path.RemoveBlob(blob); err != nil {
			return err
		}
	}
	return err
}

func push(index v1.ImageIndex, reference string) error {
	parsed, err := name.ParseReference(reference, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("%w; give REGISTRY/REPOSITORY:TAG", err)
	}
	return remote.WriteIndex(parsed, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
}
