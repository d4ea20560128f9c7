// Package kustomize reads a kustomization with all that it names, and builds it with kustomize's library.
//
// Reading and building are apart, so that a digest needs no build, and templates can run between the two. A
// build sees only what was read: it opens no file, sends no request and starts no program.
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

// Files holds the files of a kustomization by their paths from its folder, which start with ../ in a base.
type Files map[string][]byte

// Build returns what `kustomize build` prints. dir is where the files were read, and only stands in errors.
func Build(dir string, files Files) (string, error) {
	resources, err := build(dir, ".", files)
	if err != nil {
		return "", err
	}
	built, err := resources.AsYaml()
	return string(built), files.masked(err)
}

// building lets one build run at a time, as the library keeps a kustomization's OpenAPI schema in a global.
var building sync.Mutex

func build(dir, target string, files Files) (resources resmap.ResMap, err error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	building.Lock()
	defer building.Unlock()
	// The schema is kept otherwise, since it takes long to parse.
	if files.mention("openapi") {
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	}
	err = parallel.Catch(func() (err error) {
		// The default options have plugins and Helm off.
		resources, err = krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(mount(root, files), filepath.Join(root, target))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("kustomize: %w", files.masked(err))
	}
	return resources, nil
}

func (files Files) mention(key string) bool {
	for name, data := range files {
		if isKustomizationFile(name) && strings.Contains(strings.ToLower(string(data)), key) {
			return true
		}
	}
	return false
}

// mounted is what a build uses of a file system. The library's own one in memory refuses names with a space.
type mounted struct {
	filesys.FileSystem
	files   map[string][]byte
	folders map[string]bool
}

func mount(root string, files Files) mounted {
	m := mounted{FileSystem: filesys.MakeFsInMemory(), files: map[string][]byte{}, folders: map[string]bool{}}
	for name, data := range files {
		path := filepath.Join(root, name)
		m.files[path], m.folders[filepath.Dir(path)] = data, true
	}
	return m
}

func (m mounted) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	path = filepath.Clean(path)
	if m.folders[path] {
		return filesys.ConfirmedDir(path), "", nil
	}
	_, err := m.ReadFile(path)
	return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), err
}

func (m mounted) ReadFile(path string) ([]byte, error) {
	data, found := m.files[path]
	if !found {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return data, nil
}
