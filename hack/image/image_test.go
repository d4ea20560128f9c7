package main

import (
	"archive/tar"
	"crypto/x509"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEachArchitecturePullsItsOwnBinary(t *testing.T) {
	binaries := map[string][]byte{"amd64": []byte("for amd64"), "arm64": []byte("for arm64")}
	index := must(assemble(binaries, "../../charts"))
	if again := must(assemble(binaries, "../../charts")); must(again.Digest()) != must(index.Digest()) {
		t.Error("two builds differ")
	}
	dir := t.TempDir()
	for _, build := range []v1.ImageIndex{must(assemble(binaries, "")), index} {
		if err := save(build, dir); err != nil {
			t.Fatal(err)
		}
	}
	saved := must(must(layout.ImageIndexFromPath(dir)).ImageIndex(must(index.Digest())))
	if err := validate.Index(saved); err != nil {
		t.Fatal(err)
	}

	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	reference := strings.TrimPrefix(server.URL, "http://") + "/team/topoform:v1"
	if err := push(saved, reference); err != nil {
		t.Fatal(err)
	}
	for arch, binary := range binaries {
		image := must(remote.Image(must(name.ParseReference(reference)), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
		config := must(image.ConfigFile()).Config
		contents, modes := map[string]string{}, map[string]int64{}
		archive := tar.NewReader(mutate.Extract(image))
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			contents["/"+header.Name], modes["/"+header.Name] = string(must(io.ReadAll(archive))), header.Mode
		}
		if program := config.Entrypoint[0]; contents[program] != string(binary) || modes[program] != 0o755 || config.User != "65532:65532" {
			t.Errorf("%s: user %s runs %s, with mode %o and content %q", arch, config.User, program, modes[program], contents[program])
		}
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(contents["/etc/ssl/certs/ca-certificates.crt"])) {
			t.Errorf("%s has no CA roots", arch)
		}
		if !strings.Contains(contents["/charts/service/charts/library/Chart.yaml"], "type: library") {
			t.Errorf("%s lacks a linked subchart", arch)
		}
	}
}
