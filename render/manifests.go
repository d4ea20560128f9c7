package render

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/documents"
	"github.com/topoform/topoform/render/internal/kustomize"
)

// isManifests reports whether the chart is a directory of manifests or a kustomization.
func (c *Chart) isManifests() bool { return c.root.Manifests != nil }

// plainFiles holds the manifests that are not templates, decrypted.
type plainFiles struct {
	files   map[string][]byte
	secrets []string
}

// decrypt decrypts the manifests that SOPS has encrypted. With redact, it inserts placeholders instead. For a Helm
// chart, the result is empty.
func (c *Chart) decrypt(redact bool) (*plainFiles, error) {
	if !c.isManifests() {
		return &plainFiles{}, nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if plain := c.decrypted[redact]; plain != nil {
		return plain, nil
	}
	decrypt := c.bundle.decryptFunc(redact)
	m := c.root.Manifests
	plain := &plainFiles{files: maps.Clone(m.Plain)}
	for _, name := range m.Encrypted {
		decrypted, err := decrypt(path.Join(m.Dir, name), m.Plain[name])
		if err != nil {
			return nil, err // A failure is not cached, since a key service may be back by the next render.
		}
		plain.files[name] = decrypted.Text
		plain.secrets = append(plain.secrets, decrypted.Secrets...)
	}
	c.decrypted[redact] = plain
	return plain, nil
}

// manifestDocuments decodes the output of the templates, together with the manifests that are not templates.
func (c *Chart) manifestDocuments(printed map[string]string, plain *plainFiles, options documents.Options) (*documents.Set, error) {
	texts, err := c.withPlainFiles(printed, plain)
	if err != nil {
		return nil, err
	}
	set, err := documents.Read(texts, options)
	if err != nil {
		return nil, err
	}
	objects, err := set.Objects()
	if err != nil {
		return nil, fmt.Errorf("%w; if the file is not a manifest, move it, or list it in .helmignore", err)
	}
	if len(objects) == 0 && len(c.root.Templates) == 0 {
		return nil, fmt.Errorf("%s holds no objects", c.root.Manifests.Dir)
	}
	for _, object := range objects {
		if field, found := findCiphertext(object); found {
			return nil, fmt.Errorf("%s: %s has ciphertext in %s, but its file has no sops key to decrypt that with", object.Source, object.ID(), strings.Join(field, "."))
		}
	}
	return set, nil
}

// findCiphertext finds SOPS ciphertext in an object. It also decodes a Secret's data, where a secretGenerator puts its
// input as base64.
func findCiphertext(object *manifest.Object) (field []string, found bool) {
	if data, _ := object.Field("data").(map[string]any); mask.IsSecret(object) {
		for _, key := range slices.Sorted(maps.Keys(data)) {
			decoded, _ := base64.StdEncoding.DecodeString(object.Text("data", key)) // The apiserver rejects invalid base64.
			if _, found := sops.FindStray(string(decoded)); found {
				return []string{"data", key}, true
			}
		}
	}
	return sops.FindStray(object.Object)
}

func (c *Chart) withPlainFiles(printed map[string]string, plain *plainFiles) (map[string]string, error) {
	m := c.root.Manifests
	if m.Kustomization != "" {
		built, err := c.kustomize(printed, plain)
		return map[string]string{path.Join(c.Name(), m.Kustomization): built}, err
	}
	texts := maps.Clone(printed)
	for name, data := range plain.files {
		texts[path.Join(c.Name(), name)] = string(data)
	}
	return texts, nil
}

// lastBuild caches a kustomization's latest build, with its inputs. A build takes far longer than the templates, and
// they usually print the same in the next pass.
type lastBuild struct {
	printed [sha256.Size]byte
	plain   *plainFiles
	text    string
}

func (c *Chart) kustomize(printed map[string]string, plain *plainFiles) (string, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", printed))
	if c.built.printed == sum && c.built.plain == plain {
		return c.built.text, nil
	}
	files := maps.Clone(plain.files)
	for _, template := range c.root.Templates {
		// A template whose name starts with _ is not run. If the kustomization names it, the build reports that it is
		// missing.
		if text, ran := printed[path.Join(c.Name(), template.Name)]; ran {
			files[template.Name] = []byte(text)
		}
	}
	text, err := kustomize.Build(c.root.Manifests.Dir, files)
	if err == nil {
		c.built = lastBuild{sum, plain, text}
	}
	return text, err
}
