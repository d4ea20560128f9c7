package release

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

const (
	// recordFormat is the version of the stored record and of its revisions. See docs/record.md.
	recordFormat = 2
	// oldestFormat is the oldest that can still be read. It does not record in which fields generated values are.
	oldestFormat = 1
	// keptRevisions is how many revisions are kept for rollbacks.
	keptRevisions = 10
)

// record is the stored state of a release. It is stored as JSON, so the name and meaning of a field must not change. It
// is passed by value, and its methods return a changed copy.
type record struct {
	Format    int              `json:"format"`
	Inventory apply.Inventory  `json:"inventory,omitempty"`
	Revisions []Revision       `json:"revisions,omitempty"`
	Generated render.Generated `json:"generated,omitzero"`
	// Installed is set once the release has worked, or was adopted. From then on a change is an upgrade.
	Installed bool `json:"installed,omitempty"`

	// Readiness is stored for the commands that have no spec, such as status and rollback.
	Readiness apply.Readiness `json:"readiness,omitzero"`

	// Facts are those of the last render, without credentials or API versions.
	Facts       *topology.Facts `json:"facts,omitempty"`
	APIVersions []string        `json:"apiVersions,omitempty"`
	Inputs      renderInputs    `json:"inputs,omitzero"`
	// Initial is stored for the operator, whose repairs do not render the chart.
	Initial initialFields `json:"initial,omitzero"`
	// ChecksumKey is generated once. The fit adjustment `restart` uses it to checksum Secrets.
	ChecksumKey string `json:"checksumKey,omitempty"`

	// Listing describes the release file that last applied the release.
	Listing Listing `json:"listing,omitzero"`

	// Operator is namespace/name of the Lease of the operator that runs the release.
	Operator  string `json:"operator,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
}

// State is the state of a revision.
type State string

// The states of a revision.
const (
	// Pending means that the revision is being applied, or that the process which applied it was killed.
	Pending    State = "pending"
	Deployed   State = "deployed"
	Failed     State = "failed"
	Superseded State = "superseded"
	Deleting   State = "deleting"
	// Deleted is the state of a deleted release whose record remains for kept objects or generated values.
	Deleted State = "deleted"
)

// Operation is the command that created a revision.
type Operation string

// The operations. Each has Helm's hooks of the same name.
const (
	Install  Operation = "install"
	Upgrade  Operation = "upgrade"
	Rollback Operation = "rollback"
	Delete   Operation = "delete"
)

// Revision describes one version of a release's objects.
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

	// Digest is a hash of the objects and hooks.
	Digest string `json:"digest"`
	// Release is the revision and time that the templates saw. Helm is the version of Helm whose rules they followed.
	Release render.ReleaseInfo `json:"moment"`
	Helm    render.Helm        `json:"helm,omitempty"`
	Ignore  []apply.Ignore     `json:"ignore,omitempty"`
	// HooksRan lists the hook events that have finished, so that resuming an unfinished revision does not repeat them.
	HooksRan []manifest.HookEvent `json:"hooksRan,omitempty"`
	// Stored is set once the revision's objects are stored. Only then can it be the target of a rollback.
	Stored bool `json:"stored,omitempty"`
	// Tests is a hash of the stored test hooks. It is "" if it is not known whether the revision has any. Tested is set
	// once an apply has run those tests successfully.
	Tests  string `json:"tests,omitempty"`
	Tested bool   `json:"tested,omitempty"`
}

func (r Revision) succeeded() bool {
	return r.State == Deployed || r.State == Superseded
}

// pendingHookEvents returns the hook events before and after an operation. An event that has already run is "".
func (r Revision) pendingHookEvents(operation Operation) (before, after manifest.HookEvent) {
	due := func(when string) manifest.HookEvent {
		if event := manifest.HookEvent(when + string(operation)); !slices.Contains(r.HooksRan, event) {
			return event
		}
		return ""
	}
	return due("pre-"), due("post-")
}

// secretValues returns the generated and decrypted values that output has to mask.
func (r record) secretValues() []string {
	return slices.Concat(r.Generated.Secrets(), r.Inputs.Secrets)
}

// current returns the newest revision, or the zero Revision if there is none.
func (r record) current() Revision {
	current, _ := r.findNewest(func(Revision) bool { return true })
	return current
}

func (r record) hasRevision() bool {
	return len(r.Revisions) > 0
}

// findNewest returns the newest revision that matches.
func (r record) findNewest(matches func(Revision) bool) (Revision, bool) {
	for _, revision := range slices.Backward(r.Revisions) {
		if matches(revision) {
			return revision, true
		}
	}
	return Revision{}, false
}

func (r record) newestStored() (Revision, bool) {
	return r.findNewest(func(revision Revision) bool { return revision.Stored })
}

// helm returns the version of Helm whose rules rendered the current revision.
func (r record) helm() render.Helm {
	return cmp.Or(r.current().Helm, render.Helm3)
}

// withCurrent replaces the newest revision.
func (r record) withCurrent(revision Revision) record {
	r.Revisions = append(slices.Clone(r.Revisions[:len(r.Revisions)-1]), revision)
	return r
}

// withProposedRevision returns the record with revision appended as the current one. If the current revision already
// has the same objects, no revision is added, and the current one is resumed if it is unfinished.
func (r record) withProposedRevision(revision Revision) record {
	current := r.current()
	if r.hasRevision() && current.Digest == revision.Digest {
		current.Ignore = revision.Ignore
		current.Helm = revision.Helm
		current.Chart, current.AppVersion = revision.Chart, revision.AppVersion
		if current.State == Deleting {
			// The delete was interrupted. The remaining objects may be in use, so install hooks must not set them up
			// again. A later delete runs all its hooks again.
			current.Operation = revision.Operation
			current.HooksRan = nil
		}
		if current.State != Deployed {
			current.State, current.Note = Pending, revision.Note
		}
		return r.withCurrent(current)
	}
	if current.State == Pending || current.State == Deleting {
		current.State, current.Note = Failed, "interrupted"
		r = r.withCurrent(current)
	}
	revision.Number = current.Number + 1
	revision.State = Pending
	r.Revisions = append(slices.Clone(r.Revisions), revision)
	return r
}

// withOutcome returns the record with the inventory and the finished hooks of an execution, which may be partial.
func (r record) withOutcome(outcome apply.Outcome) record {
	r.Inventory = outcome.Inventory
	if len(outcome.HooksRan) == 0 {
		return r
	}
	current := r.current()
	current.HooksRan = slices.Concat(current.HooksRan, outcome.HooksRan)
	return r.withCurrent(current)
}

// markedDeployed returns the record with the current revision deployed, and the previously deployed one superseded.
func (r record) markedDeployed() record {
	current := r.current()
	current.State = Deployed
	current.HooksRan = nil
	r = r.withCurrent(current)
	for i, revision := range r.Revisions[:len(r.Revisions)-1] {
		if revision.State == Deployed {
			r.Revisions[i].State = Superseded
		}
	}
	r.Installed = true
	return r
}

func (r record) markedFailed(cause error) record {
	current := r.current()
	current.State = Failed
	current.Note, _, _ = strings.Cut(cause.Error(), "\n")
	return r.withCurrent(current)
}

// withoutOldRevisions drops the oldest revisions beyond keptRevisions. It always keeps the deployed revision, and the
// target of an unfinished rollback.
func (r record) withoutOldRevisions() record {
	excess := len(r.Revisions) - keptRevisions
	rollbackTarget := r.unfinishedRollbackTarget()
	r.Revisions = slices.DeleteFunc(slices.Clone(r.Revisions), func(revision Revision) bool {
		if revision.State == Deployed || revision.Number == rollbackTarget || excess <= 0 {
			return false
		}
		excess--
		return true
	})
	return r
}
