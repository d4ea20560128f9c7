package release

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/files"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/format/layout"
)

// document is the main release file or one that it includes, before merging. Its paths are already resolved.
type document struct {
	File

	Include  []string                     `json:"include"`
	Defaults text.Partial[releaseEntry]   `json:"defaults"`
	Releases []text.Partial[releaseEntry] `json:"releases"`

	path string
	// inherited are the defaults of the documents that include this one, the outermost first.
	inherited []text.Partial[releaseEntry]
}

// releaseEntry is an item of a file's releases, or its defaults.
type releaseEntry struct {
	Spec

	// Only names the environments that the release is in.
	Only         []string                      `json:"only"`
	Environments map[string]text.Partial[Spec] `json:"environments"`
}

// readDocuments reads the main file, and then each included file. A file is read only once even if several patterns
// match it, so a cycle of includes ends.
func readDocuments(path, bundle string) ([]document, error) {
	main, err := readDocument(path, nil)
	if err != nil {
		return nil, err
	}
	documents := []document{main}
	for i := 0; i < len(documents); i++ {
		parent := documents[i]
		included, err := parent.includedPaths(bundle)
		if err != nil {
			return nil, err
		}
		for _, path := range included {
			if slices.ContainsFunc(documents, func(read document) bool { return files.AreSame(read.path, path) }) {
				continue
			}
			child, err := readDocument(path, parent.defaults())
			if err != nil {
				return nil, err
			}
			documents = append(documents, child)
		}
	}
	return documents, nil
}

// readDocument reads one file. inherited is nil for the main file.
func readDocument(path string, inherited []text.Partial[releaseEntry]) (document, error) {
	data, err := text.ReadBytes(path)
	if err != nil {
		return document{}, fmt.Errorf("reading the release file: %w", err)
	}
	var written text.Partial[document]
	if err := text.UnmarshalStrict(path, data, &written); err != nil {
		return document{}, err
	}
	if inherited != nil {
		if err := checkIncluded(path, written); err != nil {
			return document{}, err
		}
	}
	read := written.Value
	read.path = path
	read.inherited = inherited
	if read.Defaults.Has("name") {
		return document{}, read.Defaults.Locate(&text.KeyError{Key: "name", Err: errors.New("defaults cannot have a name")})
	}
	baseDir(filepath.Dir(path)).resolveDocument(&read)
	return read, nil
}

// checkIncluded refuses an included file that has a key of the main file, or that is empty. A failed script may leave
// an empty file, and its releases would then be dropped without notice.
func checkIncluded(path string, written text.Partial[document]) error {
	for _, key := range []string{"kubeContext", "topology", "helm", "golden", "operator"} {
		if written.Has(key) {
			return written.Locate(&text.KeyError{Key: key, Err: fmt.Errorf(
				"%s belongs in the main file; an included one may have releases, defaults, environments and include", key)})
		}
	}
	if !slices.ContainsFunc([]string{"releases", "defaults", "environments", "include"}, written.Has) {
		return fmt.Errorf("%s is included, but it is empty; if it is meant to have no releases, write releases: [] in it", path)
	}
	return nil
}

// includedPaths expands the include patterns. It refuses a pattern that matches nothing, because a typo would otherwise
// drop releases without notice.
func (d document) includedPaths(bundle string) ([]string, error) {
	literal := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace
	var paths []string
	for _, pattern := range d.Include {
		resolved := baseDir(literal(filepath.Dir(d.path))).resolvePath(pattern)
		if bundle != "" {
			resolved = layout.Inside(literal(bundle), resolved)
		}
		matches, err := filepath.Glob(resolved)
		// As in a shell, a wildcard skips hidden files, such as those that editors and macOS leave behind.
		matches = slices.DeleteFunc(matches, func(match string) bool {
			return strings.HasPrefix(filepath.Base(match), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
		})
		if err == nil && len(matches) == 0 {
			err = errors.New("no file matches")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: include %q: %w", d.path, pattern, err)
		}
		paths = append(paths, matches...)
	}
	return paths, nil
}

func (d document) defaults() []text.Partial[releaseEntry] {
	return append(slices.Clone(d.inherited), d.Defaults)
}

func (d document) listedReleases() []listedRelease {
	listed := make([]listedRelease, len(d.Releases))
	for i, own := range d.Releases {
		listed[i] = listedRelease{defaults: d.defaults(), own: own}
	}
	return listed
}

// environmentsOf gathers the environments of all documents.
func environmentsOf(documents []document) (map[string]Environment, error) {
	environments, definedIn := map[string]Environment{}, map[string]string{}
	for _, document := range documents {
		for _, name := range slices.Sorted(maps.Keys(document.Environments)) {
			environment := document.Environments[name]
			environment.Name = name
			// Names are used in file names, and some file systems ignore letter case.
			other := definedIn[strings.ToLower(name)]
			if other != "" {
				return nil, fmt.Errorf("%s: environment %s is defined already, in %s", document.path, name, other)
			}
			if !environmentName.MatchString(name) {
				return nil, fmt.Errorf("%s: %q is not a name for an environment: use letters, digits, dots, dashes and underscores", document.path, name)
			}
			environments[name] = environment
			definedIn[strings.ToLower(name)] = document.path
		}
	}
	return environments, nil
}
