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
	// Resize changes how many members a StatefulSet has, and Repair replaces or restarts some and keeps their number.
	Resize Action = "resize"
	Repair Action = "repair"
)

// Change is one line of a [Plan], or of an [Outcome].
type Change struct {
	manifest.ID

	Action Action `json:"action"`
	// Source is the template that rendered the object.
	Source string `json:"source,omitempty"`
	// Note gives the reason, where the action does not speak for itself.
	Note string `json:"note,omitempty"`
	// Open says why the apiserver's verdict on the change is still to come. Only a plan has such changes.
	Open string `json:"open,omitempty"`
	// Needs is what would let a kept object be deleted.
	Needs Consent `json:"needs,omitzero"`
	// Drift is set where the chart asks for what it did before, and the cluster has moved.
	Drift bool `json:"drift,omitempty"`
	// Managers names those who had changed the fields that are taken back.
	Managers []string `json:"managers,omitempty"`

	// Before and After are the object as it is and as it will be, where a plan has read them. They belong to
	// the plan, and must not be changed. A Secret's values are not masked here.
	Before *manifest.Object `json:"-"`
	After  *manifest.Object `json:"-"`
}

// shown copies an object for a diff, without the marks that say whose it is.
func shown(object *manifest.Object) *manifest.Object {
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

// Shown returns the object before and after the change, for a diff: either may be nil. Labels and
// annotations that only record ownership are left out, since the Note tells of that.
func (c Change) Shown() (before, after *manifest.Object) {
	before = c.Before
	if before != nil && c.After != nil && helmRelease(before) != "" && c.After.Text("metadata", "labels", managedByLabel) == "" {
		before = before.Clone()
		unstructured.RemoveNestedField(before.Object, "metadata", "labels", managedByLabel)
	}
	return shown(before), shown(c.After)
}
