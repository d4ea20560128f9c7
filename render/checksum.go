package render

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/draw"
)

// Charts restart pods through an annotation that holds a checksum of their Secret's template. Helm renders
// that template twice and draws twice, so its checksum is of a password that was never stored. An adopted
// release therefore keeps Helm's checksum in place of ours, for as long as ours stays the same.

const checksumPrefix = "checksum#"

func isChecksum(key string) bool { return strings.HasPrefix(key, checksumPrefix) }

func (p place) checksumKey() string {
	return checksumPrefix + draw.Digest(p.object.kind, p.object.namespace, p.object.name, p.path)
}

// rememberChecksums is given the places that depended on a draw at the first install.
func (p *pass) rememberChecksums(ctx context.Context, places []place) error {
	places = slices.DeleteFunc(places, func(place place) bool {
		return !strings.Contains(strings.ToLower(place.path), "template\nmetadata\nannotations\n")
	})
	if len(places) == 0 {
		return nil
	}
	var configuration []place
	for place := range p.fields() {
		if (place.object.isSecret() || place.object.kind == "ConfigMap") && strings.HasPrefix(place.path, "data\n") {
			configuration = append(configuration, place)
		}
	}
	live, err := p.liveFields(ctx, slices.Concat(places, configuration))
	if err != nil {
		return err
	}
	exists := map[reference]bool{}
	for place := range live {
		exists[place.object] = true
	}
	// If what the checksum stands for does change, the pods should restart.
	if slices.ContainsFunc(configuration, func(place place) bool { return exists[place.object] && live[place] != p.fields()[place] }) {
		return nil
	}
	for _, place := range places {
		if ours := p.fields()[place]; ours != "" && live[place] != "" && live[place] != ours {
			p.ledger.Values[place.checksumKey()] = draw.Value{Text: live[place], Input: draw.Digest(ours)}
		}
	}
	return nil
}

func (p *pass) restoreChecksums() error {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(p.ledger.Values)), isChecksum) {
		return nil
	}
	return p.out.Edit(func(objects []*manifest.Object) ([]*manifest.Object, error) {
		for _, object := range objects {
			for path, ours := range scalars(object.Object) {
				if ours, isText := ours.(string); isText && len(path) > 1 && path[len(path)-2] == "annotations" {
					kept := p.ledger.Values[place{p.reference(object), strings.Join(path, "\n")}.checksumKey()]
					if kept.Input == draw.Digest(ours) {
						// This fails only for a template within a list, whose pods then restart once.
						_ = unstructured.SetNestedField(object.Object, kept.Text, path...)
					}
				}
			}
		}
		return objects, nil
	})
}
