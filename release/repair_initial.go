package release

import (
	"encoding/json"
	"reflect"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// initialFields records how the objects of an install differ from what an upgrade would render. A field that a chart
// sets only on install is an initial value, which others may change and a repair must not restore. A repair does not
// render the chart, so it needs this record to know those fields.
type initialFields struct {
	// Digest identifies the revision of the install.
	Digest  string         `json:"digest"`
	Objects []initialPatch `json:"objects,omitempty"`
}

type initialPatch struct {
	manifest.ID

	// Patch is a JSON merge patch that turns the object into the upgrade's.
	Patch json.RawMessage `json:"patch"`
}

// updatedFor returns the initial fields of install. It returns i if that already describes install, or if upgrade is
// nil.
func (i initialFields) updatedFor(install, upgrade *apply.Desired) initialFields {
	if upgrade == nil || i.Digest == install.Digest() {
		return i
	}
	noted, upgraded := initialFields{Digest: install.Digest()}, byID(upgrade.Objects())
	for _, object := range install.Objects() {
		later := upgraded[object.ID()]
		if later == nil || reflect.DeepEqual(object.Object, later.Object) {
			continue
		}
		// Both have been encoded before, as JSON objects, so none of this can fail.
		from, _ := json.Marshal(object.Object)
		to, _ := json.Marshal(later.Object)
		patch, _ := jsonpatch.CreateMergePatch(from, to)
		noted.Objects = append(noted.Objects, initialPatch{object.ID(), patch})
	}
	return noted
}

// upgradedObject returns an encoded object of the revision as an upgrade would render it, or nil if there is no
// difference.
func (i initialFields) upgradedObject(revision Revision, id manifest.ID, object []byte) ([]byte, error) {
	found := slices.IndexFunc(i.Objects, func(patch initialPatch) bool { return patch.ID == id })
	if found < 0 || i.Digest != revision.Digest || revision.Release.Upgrade {
		return nil, nil
	}
	return jsonpatch.MergePatch(object, i.Objects[found].Patch)
}
