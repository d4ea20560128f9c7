package apply

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/cluster"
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
	Resize  Action = "resize"
)

// Change is one line of a plan.
type Change struct {
	manifest.ID

	Action Action `json:"action"`
	// Source is the template that rendered the object.
	Source string `json:"source,omitempty"`
	// Note gives the reason, where the action does not speak for itself.
	Note string `json:"note,omitempty"`
	// Drift is set where the chart asks for what it did before, and the cluster has moved.
	Drift bool `json:"drift,omitempty"`
	// Managers names those who had changed the fields that are taken back.
	Managers []string `json:"managers,omitempty"`

	// Before and After are the object as it is and as it will be, where a plan has read them. A Secret's
	// values are not masked here.
	Before *manifest.Object `json:"-"`
	After  *manifest.Object `json:"-"`
}

// step is a plan's work on one object. With no Action there is none.
type step struct {
	Change

	resource cluster.Resource
	// want is nil for an object that has left the chart.
	want *item
	// object is what is sent: want, until a rule edits it.
	object *manifest.Object
	// meta and live are nil where the object does not exist. live is read only if meta shows a need.
	meta *metav1.PartialObjectMetadata
	live *manifest.Object
	// was is the entry from the last apply, and next the one that holds once the step is done.
	was, next Entry

	handover handover
	// migration is set for a StatefulSet that is replaced under its running pods.
	migration *migration
	// patience, if set, is when a running Job that this step replaces is no longer waited for.
	patience time.Time
	// lenient drops unknown fields, as Helm does, where an upgrade would refuse them.
	lenient bool
	// overwrite is set for an object that server-side apply cannot express.
	overwrite bool
	// deferred is set where the apiserver can judge the object only after an earlier stage.
	deferred bool
	// trial is set during a dry run, which gathers in typos the unknown fields that are not tolerated.
	trial bool
	typos []string
	// restarts is set where the chart raises an autoscaled count from zero, ignored or not.
	restarts bool
	// refusal is the apiserver's word on a withheld field, to be recorded in an Event.
	refusal  string
	done     bool
	warnings []Event
}

// edit returns the object to be sent, as a copy that may be changed.
func (s *step) edit() *manifest.Object {
	if s.object == s.want.Object {
		s.object = s.want.Clone()
	}
	return s.object
}

func (s *step) body() ([]byte, error) {
	if s.object == s.want.Object {
		return s.want.body, nil
	}
	return encode(s.object.Object)
}

func (s *step) warn(format string, args ...any) {
	s.warnings = append(s.warnings, warning(s.ID, format, args...))
}

func (s *step) writes() bool {
	return s.Action == Create || s.Action == Update || s.Action == Replace
}

// settle completes the step's entry from the object as the apiserver now has it.
func (s *step) settle(live metav1.Object, manager string) {
	s.next.UID, s.next.Fields = live.GetUID(), fieldsHash(live, manager, s.next.Ignored)
	s.next.Replacing = nil
}

// leaveAlone makes the step do nothing, and remember what was remembered.
func (s *step) leaveAlone() {
	s.Action, s.next = "", s.was
}

// entry is the step's part of the inventory at this moment.
func (s *step) entry() Entry {
	if s.done || !s.writes() {
		return s.next
	}
	pending := s.was
	pending.ID, pending.Version, pending.Resource, pending.Hash = s.ID, s.next.Version, s.next.Resource, ""
	pending.Keep, pending.Replacing = s.was.Keep || s.next.Keep, s.next.Replacing
	if pending.Role == Borrowed {
		pending.UID = ""
	}
	if pending.Role != Inherited {
		pending.Role = Applied
	}
	return pending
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
		if len(asMap(object.Field("metadata", field))) == 0 {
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
