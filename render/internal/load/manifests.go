package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/kustomize"
)

// Manifests describes a directory of manifests or a kustomization, which takes the place of a Helm chart.
type Manifests struct {
	// Dir is the directory that was read.
	Dir string
	// Kustomization is the name of its kustomization file, if it has one.
	Kustomization string
	// Plain holds the files that are not templates, by their paths from Dir.
	Plain map[string][]byte
	// Encrypted lists the files in Plain that SOPS has encrypted.
	Encrypted []string
}

// readManifests reads a directory that has no Chart.yaml. It also returns the paths that were read.
func readManifests(fsys fs.FS, dir string, size *sizeCounter) (*Chart, []string, error) {
	m := &Manifests{Dir: dir, Kustomization: kustomize.FileIn(fsys, dir)}
	err := refuseBrokenChart(fsys, m)
	if err != nil {
		return nil, nil, err
	}
	var files map[string][]byte
	if m.Kustomization == "" {
		files, err = readManifestDirectory(fsys, dir, size)
	} else {
		files, err = kustomize.Read(fsys, dir, size.add)
	}
	if err != nil {
		return nil, nil, err
	}
	paths := []string{dir}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if sops.IsEncrypted(files[name]) {
			if err := checkEncrypted(name, files[name]); err != nil {
				return nil, nil, err
			}
			m.Encrypted = append(m.Encrypted, name)
		}
		if !filepath.IsLocal(name) {
			paths = append(paths, path.Join(dir, name))
		}
	}
	c, err := m.toChart(files)
	return c, paths, err
}

// checkEncrypted refuses an encrypted file unless its objects can be identified without decrypting it, as check and
// golden must.
func checkEncrypted(name string, data []byte) error {
	if kustomize.IsTemplate(name) {
		return fmt.Errorf("%s is a template, and so cannot be encrypted; keep its secrets in an encrypted values file", name)
	}
	objects, _ := manifest.Parse(name, data) // The input of a kustomize generator need not be a manifest.
	for _, o := range objects {
		if _, isHidden := sops.FindStray([]any{o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetNamespace()}); isHidden {
			return fmt.Errorf("%s has its kind or its name encrypted too; encrypt it with sops --encrypted-regex '^(data|stringData)$'", name)
		}
	}
	return nil
}

// toChart makes a chart whose templates are the *.gotmpl files, and keeps the other files in m.Plain. The chart is
// named after the directory.
func (m *Manifests) toChart(files map[string][]byte) (*Chart, error) {
	absolute, err := filepath.Abs(m.Dir)
	if err != nil {
		return nil, err
	}
	metadata := &chart.Metadata{APIVersion: chart.APIVersionV2, Name: filepath.Base(absolute), Version: "0.0.0"}
	c := &Chart{Chart: &chart.Chart{Metadata: metadata}, Manifests: m}
	m.Plain = map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		data := files[name]
		c.files = append(c.files, &loader.BufferedFile{Name: name, Data: data})
		if !kustomize.IsTemplate(name) {
			m.Plain[name] = data
			continue
		}
		decoded, err := text.Decode(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		c.Templates = append(c.Templates, &chart.File{Name: name, Data: decoded})
	}
	return c, nil
}

// refuseBrokenChart refuses a directory that looks like a chart with a missing or misnamed Chart.yaml. Its templates
// would otherwise be applied as plain manifests.
func refuseBrokenChart(fsys fs.FS, m *Manifests) error {
	entries, err := fs.ReadDir(fsys, m.Dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if strings.EqualFold(name, chartFile) || strings.EqualFold(name, "Chart.yml") {
			return fmt.Errorf("this directory is not a chart, as it has %s and no %s; rename the file", name, chartFile)
		}
		if name == "templates" && m.Kustomization == "" {
			return fmt.Errorf("this directory is not a chart, as it has templates/ and no %s; add that, or if these are plain manifests, rename templates/", chartFile)
		}
	}
	return nil
}

// readManifestDirectory fails on a file that it does not recognize. Skipping a misnamed manifest would prune its
// objects.
func readManifestDirectory(fsys fs.FS, dir string, size *sizeCounter) (map[string][]byte, error) {
	listed, err := readDirectory(directoryWalk{fsys: fsys, dir: dir, size: size})
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, file := range listed {
		files[file.Name], err = decodeManifest(file.Name, file.Data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	if len(files) == 0 {
		return nil, errors.New("this directory is not a chart or a kustomization, and holds no manifests")
	}
	return files, nil
}

func isHiddenOrDocumentation(info fs.FileInfo) bool {
	name := info.Name()
	isNotice := path.Ext(name) == "" && name == strings.ToUpper(name) // Such as LICENSE or OWNERS.
	isDocumentation := isNotice || slices.Contains([]string{".md", ".txt", ".rst", ".adoc"}, strings.ToLower(path.Ext(name)))
	return strings.HasPrefix(name, ".") || isDocumentation && !info.IsDir()
}

func decodeManifest(name string, data []byte) ([]byte, error) {
	stem, _, _ := strings.Cut(strings.ToLower(path.Base(name)), ".")
	switch extension := strings.ToLower(path.Ext(name)); {
	case path.Base(name) == chartFile:
		return nil, errors.New("a chart cannot be among manifests; name its directory as a release's chart")
	case stem == "kustomization" && kustomize.IsTemplate(name):
		return nil, errors.New("a kustomization cannot be a template, though the resources and patches that it names can")
	case stem == "kustomization" && path.Dir(name) != ".":
		return nil, errors.New("a kustomization cannot be among manifests; name its directory as a release's chart")
	case kustomize.IsTemplate(name), extension == ".json" && sops.IsEncrypted(data):
		return data, nil
	case extension == ".yaml", extension == ".yml":
		return text.Decode(data)
	case extension == ".json":
		return jsonDocuments(data)
	}
	return nil, errors.New("a manifest is named *.yaml, *.yml, *.json or *.gotmpl; rename this file, or list it in .helmignore")
}

// jsonDocuments converts a stream of JSON values to YAML documents. The stream has no --- separators, and may use
// escapes that YAML lacks.
func jsonDocuments(data []byte) ([]byte, error) {
	data, err := text.Decode(data)
	if err != nil {
		return nil, err
	}
	var documents [][]byte
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for {
		var value any
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return bytes.Join(documents, []byte("\n---\n")), nil
		} else if err != nil {
			return nil, fmt.Errorf("it is not valid JSON: %w", err)
		}
		document, _ := json.MarshalIndent(value, "", "  ") // It has just been decoded.
		documents = append(documents, document)
	}
}
