package release

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

const (
	// recordFormat is the version of the stored record and of its revisions. See docs/record.md.
	recordFormat = 2
	// oldestFormat can still be read. It differs in that its generated values have no places.
	oldestFormat = 1
	// keptRevisions is how many can be rolled back to.
	keptRevisions = 10
)

// record is what a release remembers. It is stored as JSON, so a field's name and meaning are fixed.
type record struct {
	Format    int              `json:"format"`
	Inventory apply.Inventory  `json:"inventory,omitempty"`
	Revisions []Revision       `json:"revisions,omitempty"`
	Generated render.Generated `json:"generated,omitzero"`
	// Installed is set once the release has worked, or was adopted. From then on a change is an upgrade.
	Installed bool `json:"installed,omitempty"`

	// Facts are those of the last render, without credentials or API versions.
	Facts       *topology.Facts `json:"facts,omitempty"`
	APIVersions []string        `json:"apiVersions,omitempty"`
	Inputs      inputs          `json:"inputs,omitzero"`

	// Operator is namespace/name of the Lease of the operator that runs the release.
	Operator  string `json:"operator,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
}

// State is how far a revision has come.
type State string

// The states of a revision.
const (
	// Pending is being applied, or was until its process was killed.
	Pending    State = "pending"
	Deployed   State = "deployed"
	Failed     State = "failed"
	Superseded State = "superseded"
	Deleting   State = "deleting"
	// Deleted is the state of a release that is remembered only for what it left behind.
	Deleted State = "deleted"
)

// Operation is what made a revision.
type Operation string

// The operations. Each has Helm's hooks of the same name.
const (
	Install  Operation = "install"
	Upgrade  Operation = "upgrade"
	Rollback Operation = "rollback"
	Delete   Operation = "delete"
)

// Revision is one set of objects that a release has asked for.
type Revision struct {
	Number     int       `json:"number"`
	State      State     `json:"state"`
	Operation  Operation `json:"operation"`
	Time       time.Time `json:"time"`
	Chart      string    `json:"chart"`
	AppVersion string    `json:"appVersion,omitempty"`
	Note       string    `json:"note,omitempty"`

	// BackTo is the revision whose objects a rollback has applied.
	BackTo int `json:"backTo,omitempty"`

	// Digest is that of the objects and hooks.
	Digest string `json:"digest"`
	// Release is what templates saw of the revision and the time, and Helm by whose rules they ran.
	Release render.ReleaseInfo `json:"moment"`
	Helm    render.Helm        `json:"helm,omitempty"`
	Ignore  []apply.Ignore     `json:"ignore,omitempty"`
	// HooksRan lists the events that an unfinished revision need not repeat.
	HooksRan []manifest.HookEvent `json:"hooksRan,omitempty"`
	// Stored is set once the objects are, without which there is no rolling back to them.
	Stored bool `json:"stored,omitempty"`
}

func (r Revision) succeeded() bool {
	return r.State == Deployed || r.State == Superseded
}

// hooks names the events around an operation that are still to run.
func (r Revision) hooks(operation Operation) (before, after manifest.HookEvent) {
	due := func(when string) manifest.HookEvent {
		if event := manifest.HookEvent(when + string(operation)); !slices.Contains(r.HooksRan, event) {
			return event
		}
		return ""
	}
	return due("pre-"), due("post-")
}

// current returns the newest revision, or nil.
func (r *record) current() *Revision {
	if len(r.Revisions) == 0 {
		return nil
	}
	return &r.Revisions[len(r.Revisions)-1]
}

// newest returns the newest revision that matches, or nil.
func (r *record) newest(matches func(Revision) bool) *Revision {
	for i, revision := range slices.Backward(r.Revisions) {
		if matches(revision) {
			return &r.Revisions[i]
		}
	}
	return nil
}

// helm returns the Helm by whose rules the current revision was rendered.
func (r *record) helm() render.Helm {
	if r.current() == nil {
		return render.Helm3
	}
	return cmp.Or(r.current().Helm, render.Helm3)
}

func (r *record) nextNumber() int {
	if r.current() == nil {
		return 1
	}
	return r.current().Number + 1
}

// propose makes a revision the current one, unless the current one asks for the same. If that one is
// unfinished it is resumed.
func (r *record) propose(revision Revision) {
	current := r.current()
	if current != nil && current.Digest == revision.Digest {
		current.Ignore, current.Helm = revision.Ignore, revision.Helm
		if current.State == Deleting {
			// What is left may be in use, and is not for install hooks to set up again. A later delete starts afresh.
			current.Operation, current.HooksRan = revision.Operation, nil
		}
		if current.State != Deployed {
			current.State, current.Note = Pending, revision.Note
		}
		return
	}
	if current != nil && (current.State == Pending || current.State == Deleting) {
		current.State, current.Note = Failed, "interrupted"
	}
	revision.Number, revision.State = r.nextNumber(), Pending
	r.Revisions = append(r.Revisions, revision)
}

// succeed marks the current revision as the one that works.
func (r *record) succeed() {
	for i := range r.Revisions {
		if r.Revisions[i].State == Deployed {
			r.Revisions[i].State = Superseded
		}
	}
	r.current().State, r.current().HooksRan, r.Installed = Deployed, nil, true
}

// trim forgets the oldest revisions, but never the last that worked or one that a rollback has yet to reach.
// It reports whether it forgot any.
func (r *record) trim() bool {
	excess := len(r.Revisions) - keptRevisions
	trimmed := excess > 0
	awaited := r.unfinishedRollback()
	r.Revisions = slices.DeleteFunc(r.Revisions, func(revision Revision) bool {
		if revision.State == Deployed || revision.Number == awaited || excess <= 0 {
			return false
		}
		excess--
		return true
	})
	return trimmed
}

// draft returns a copy to change. The inventory and the generated values are replaced, never edited.
func (r *record) draft() *record {
	draft := *r
	draft.Revisions = slices.Clone(r.Revisions)
	return &draft
}

func decodeRecord(data []byte) (*record, error) {
	plain, err := decompress(data)
	if err != nil {
		return nil, err
	}
	// A later format may differ in anything but this.
	var header struct {
		Format int `json:"format"`
	}
	decoded := &record{}
	isKnown := func(format int) bool { return oldestFormat <= format && format <= recordFormat }
	if err = json.Unmarshal(plain, decoded); err == nil && isKnown(decoded.Format) {
		return decoded, nil
	}
	if json.Unmarshal(plain, &header) == nil && !isKnown(header.Format) {
		return nil, fmt.Errorf("it has format %d, and this topoform reads up to format %d: upgrade topoform", header.Format, recordFormat)
	}
	return nil, err
}
