// Dist builds an archive for each platform, and their checksums. Run it with `make dist`.
// The archives are reproducible: the same commit always gives the same bytes.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing/fstest"
	"time"
)

func main() {
	log.SetFlags(0)
	platforms := flag.String("platforms", "", "GOOS/GOARCH pairs, with commas between them")
	dir := flag.String("dir", "dist", "directory to write into")
	flag.Parse()
	if err := writeArchives(*dir, strings.Split(*platforms, ",")); err != nil {
		log.Fatal(err)
	}
}

func writeArchives(dir string, platforms []string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var checksums []byte
	for _, platform := range platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		files, version, err := buildContents(goos, goarch)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		name, pack := fmt.Sprintf("topoform_%s_%s_%s.tar.gz", version, goos, goarch), packTar
		if goos == "windows" {
			name, pack = strings.TrimSuffix(name, "tar.gz")+"zip", packZip
		}
		var archive bytes.Buffer
		if err := pack(&archive, files); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), archive.Bytes(), 0o644); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive.Bytes()), name)
		log.Println("wrote", filepath.Join(dir, name))
	}
	return os.WriteFile(filepath.Join(dir, "checksums.txt"), checksums, 0o644)
}

// buildContents builds topoform, and returns the files of its archive. They are in one directory, which is laid out as a
// Helm plugin.
func buildContents(goos, goarch string) (files fs.FS, version string, err error) {
	scratch, err := os.MkdirTemp("", "topoform-dist-")
	if err != nil {
		return nil, "", err
	}
	defer os.RemoveAll(scratch)
	program := "topoform"
	if goos == "windows" {
		program += ".exe"
	}
	built := filepath.Join(scratch, program)
	build := exec.Command("go", "build", "-buildvcs=auto", "-trimpath", "-ldflags=-s -w", "-o", built, "./cmd/topoform")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, "", err
	}
	info, err := buildinfo.ReadFile(built)
	if err != nil {
		return nil, "", err
	}

	stamp := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // A fixed time keeps the archive reproducible.
	tree := fstest.MapFS{
		"topoform":     {Mode: fs.ModeDir | 0o755, ModTime: stamp},
		"topoform/bin": {Mode: fs.ModeDir | 0o755, ModTime: stamp},
	}
	add := func(name, from string, mode fs.FileMode) error {
		data, err := os.ReadFile(from)
		tree["topoform/"+name] = &fstest.MapFile{Data: data, Mode: mode, ModTime: stamp}
		return err
	}
	return tree, strings.Trim(info.Main.Version, "()"), errors.Join(
		add("bin/"+program, built, 0o755),
		add("LICENSE", "LICENSE", 0o644),
		add("plugin.yaml", "plugin.yaml", 0o644),
		add("schema.json", "release/schema.json", 0o644),
	)
}

func packTar(w io.Writer, files fs.FS) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	return errors.Join(archive.AddFS(files), archive.Close(), zipped.Close())
}

func packZip(w io.Writer, files fs.FS) error {
	archive := zip.NewWriter(w)
	return errors.Join(archive.AddFS(files), archive.Close())
}
