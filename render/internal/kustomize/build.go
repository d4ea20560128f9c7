// Package kustomize reads a kustomization with every file that it names, and builds it with kustomize's library.
//
// [Read] and [Build] are separate steps, so that a digest needs no build, and so that templates can run in between. A
// build sees only the files that were read: it opens no file, sends no request and starts no program.
package kustomize

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/topoform/topoform/internal/base/parallel"
)

// Files holds the files of a kustomization by their paths relative to its directory. Those of a base may start with
// ../.
type Files map[string][]byte

// Build returns what `kustomize build` prints. dir is where the files were read, and is used only in errors.
func Build(dir string, files Files) (string, error) {
	resources, err := build(dir, ".", files)
	if err != nil {
		return "", err
	}
	built, err := resources.AsYaml()
	return string(built), files.maskError(err)
}

// buildMutex allows one build at a time, because the library keeps the OpenAPI schema in a global variable.
var buildMutex sync.Mutex

func build(dir, target string, files Files) (resources resmap.ResMap, err error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	buildMutex.Lock()
	defer buildMutex.Unlock()
	// A kustomization with its own schema must not affect other builds. Otherwise the default schema is kept, since it
	// is slow to parse.
	if files.kustomizationMentions("openapi") {
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	}
	err = parallel.Catch(func() (err error) {
		// The default options have plugins and Helm off.
		resources, err = krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(newBuildFS(root, files), filepath.Join(root, target))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("kustomize: %w", files.maskError(err))
	}
	return resources, nil
}

func (files Files) kustomizationMentions(key string) bool {
	for name, data := range files {
		if isKustomizationFile(name) && strings.Contains(strings.ToLower(string(data)), key) {
			return true
		}
	}
	return false
}

// buildFS implements the part of a file system that a build uses. The library's own in-memory one refuses names with a
// space.
type buildFS struct {
	filesys.FileSystem
	files map[string][]byte
	dirs  map[string]bool
}

func newBuildFS(root string, files Files) buildFS {
	m := buildFS{FileSystem: filesys.MakeFsInMemory(), files: map[string][]byte{}, dirs: map[string]bool{}}
	for name, data := range files {
		path := filepath.Join(root, name)
		m.files[path] = data
		m.dirs[filepath.Dir(path)] = true
	}
	return m
}

func (m buildFS) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	path = filepath.Clean(path)
	if m.dirs[path] {
		return filesys.ConfirmedDir(path), "", nil
	}
	_, err := m.ReadFile(path)
	return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), err
}

func (m buildFS) ReadFile(path string) ([]byte, error) {
	data, found := m.files[path]
	if !found {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return data, nil
}
