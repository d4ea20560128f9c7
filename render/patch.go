package render

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/topoform/topoform/manifest"
)

// Patch changes rendered objects as `kubectl patch` would: by a strategic merge for built-in kinds, and by
// a JSON merge, which replaces lists whole, for others.
type Patch struct {
	Target manifest.Target `json:"target"`
	Patch  map[string]any  `json:"patch"`
}

func (o *Output) patch(patches []Patch) error {
	return o.Edit(func(objects []*manifest.Object) ([]*manifest.Object, error) {
		for _, patch := range patches {
			matched := false
			for _, object := range objects {
				if !patch.Target.Matches(object.ID()) {
					continue
				}
				matched = true
				if err := patch.apply(object); err != nil {
					return nil, fmt.Errorf("patch for %s: %s: %w", patch.Target, object.ID(), err)
				}
			}
			// No error, since an object such as a budget exists in some topologies only.
			if !matched {
				o.Warnings = append(o.Warnings, fmt.Sprintf("the patch for %s matches no rendered object", patch.Target))
			}
		}
		return objects, nil
	})
}

func (p Patch) apply(object *manifest.Object) error {
	original, err := json.Marshal(object.Object)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(p.Patch)
	if err != nil {
		return err
	}
	var patched []byte
	if typed, unknown := scheme.Scheme.New(object.GroupVersionKind()); unknown == nil {
		patched, err = strategicpatch.StrategicMergePatch(original, patch, typed)
	} else {
		patched, err = jsonpatch.MergePatch(original, patch)
	}
	if err != nil {
		// The libraries' errors quote the patch, which may hold a secret.
		return errors.New("it does not fit the object; each list entry needs its merge key, such as name, and each field its own type")
	}
	object.Object = nil
	return utiljson.Unmarshal(patched, &object.Object)
}
