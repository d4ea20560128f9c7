package documents

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/topoform/topoform/manifest"
)

// Patch changes objects as `kubectl patch` would.
type Patch struct {
	Target manifest.Target
	Patch  map[string]any
}

// Patch applies patches in order.
func (s *Set) Patch(patches []Patch) (*Set, error) {
	if len(patches) == 0 {
		return s, nil
	}
	var warnings []string
	patched, err := s.Edit(func(objects []*manifest.Object) ([]*manifest.Object, error) {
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
			// This is only a warning, since an object such as a PodDisruptionBudget may exist in some topologies only.
			if !matched {
				warnings = append(warnings, fmt.Sprintf("the patch for %s matches no rendered object", patch.Target))
			}
		}
		return objects, nil
	})
	if err != nil {
		return nil, err
	}
	warned := *patched
	warned.Warnings = slices.Concat(patched.Warnings, warnings)
	return &warned, nil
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
	if typed, notBuiltIn := scheme.Scheme.New(object.GroupVersionKind()); notBuiltIn == nil {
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
