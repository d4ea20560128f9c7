package apply

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// Action is what a plan does to one object.
type Action string

// The actions of a plan.
const (
	Create  Action = "create"
	Update  Action = "change"
	Replace Action = "replace"
	Prune   Action = "prune"
	Keep    Action = "keep"
	RunHook Action = "hook"
	// Resize changes the number of a StatefulSet's members. Repair replaces or restarts members without changing their
	// number.
	Resize Action = "resize"
	Repair Action = "repair"
)

// Change describes what a [Plan] will do, or an [Outcome] has done, to one object.
type Change struct {
	manifest.ID

	Action Action `json:"action"`
	// Source is the template that rendered the object.
	Source string `json:"source,omitempty"`
	// Note explains the action where the reason is not obvious.
	Note string `json:"note,omitempty"`
	// Deferred is set when the dry run of this change is deferred, and says why. It is only set in a plan.
	Deferred string `json:"open,omitempty"`
	// Needs is the consent that would allow a kept object to be deleted.
	Needs Consent `json:"needs,omitzero"`
	// Drift is set when the chart is unchanged and the change repairs a modification made in the cluster.
	Drift bool `json:"drift,omitempty"`
	// Managers lists the field managers whose changes this change overrides.
	Managers []string `json:"managers,omitempty"`

	// Before is the live object and After is the expected result, if the plan has read them. They belong to the plan
	// and must not be modified. Secret values are not masked here.
	Before *manifest.Object `json:"-"`
	After  *manifest.Object `json:"-"`
}

// withoutOwnershipMetadata returns a copy without the labels and annotations that record who owns the object.
func withoutOwnershipMetadata(object *manifest.Object) *manifest.Object {
	if object == nil {
		return nil
	}
	object = object.Clone()
	for field, keys := range map[string][]string{
		"labels":      {ReleaseLabel},
		"annotations": {helmNameAnnotation, helmNamespaceAnnotation, "kubectl.kubernetes.io/last-applied-configuration"},
	} {
		for _, key := range keys {
			unstructured.RemoveNestedField(object.Object, "metadata", field, key)
		}
		if len(untyped.Map(object.Field("metadata", field))) == 0 {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
	}
	return object
}

// Shown returns the object before and after the change, prepared for a diff. Either may be nil. Labels and annotations
// that only record ownership are left out, because the Note already reports a change of owner.
func (c Change) Shown() (before, after *manifest.Object) {
	before = c.Before
	if before != nil && c.After != nil && helmRelease(before) != "" && c.After.Text("metadata", "labels", managedByLabel) == "" {
		before = before.Clone()
		unstructured.RemoveNestedField(before.Object, "metadata", "labels", managedByLabel)
	}
	return withoutOwnershipMetadata(before), withoutOwnershipMetadata(c.After)
}
