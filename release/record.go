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
	// oldestFormat can still be read. It differs in that its generated values have no places.
	oldestFormat = 1
	// keptRevisions is how many can be rolled back to.
	keptRevisions = 10
)

// record is what a release remembers. It is stored as JSON, so a field's name and meaning are fixed. It is passed
// by value, and its methods return a new one.
type record struct {
	Format    int              `json:"format"`
	Inventory apply.Inventory  `json:"inventory,omitempty"`
	Revisions []Revision       `json:"revisions,omitempty"`
	Generated render.Generated `json:"generated,omitzero"`
	// Installed is set once the release has worked, or was adopted. From then on a change is an upgrade.
	Installed bool `json:"installed,omitempty"`

	// Readiness is kept for the commands that have no spec.
	Readiness apply.Readiness `json:"readiness,omitzero"`

	// Facts are those of the last render, without credentials or API versions.
	Facts       *topology.Facts `json:"facts,omitempty"`
	APIVersions []string        `json:"apiVersions,omitempty"`
	Inputs      renderInputs    `json:"inputs,omitzero"`
	// Initial is noted for an operator, whose repairs do not render.
	Initial initialFields `json:"initial,omitzero"`
	// ChecksumKey is drawn once, for fit's restart.
	ChecksumKey string `json:"checksumKey,omitempty"`

	// Listing is that of the release file that last applied the release.
	Listing Listing `json:"listing,omitzero"`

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
	// Tests is the digest of the test hooks that are stored with them, or "" if it is not known whether there are any.
	// Tested is set once an apply has passed those.
	Tests  string `json:"tests,omitempty"`
	Tested bool   `json:"tested,omitempty"`
}

func (r Revision) succeeded() bool {
	return r.State == Deployed || r.State == Superseded
}

// pendingHookEvents names the events around an operation that are still to run.
func (r Revision) pendingHookEvents(operation Operation) (before, after manifest.HookEvent) {
	due := func(when string) manifest.HookEvent {
		if event := manifest.HookEvent(when + string(operation)); !slices.Contains(r.HooksRan, event) {
			return event
		}
		return ""
	}
	return due("pre-"), due("post-")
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

// helm returns the Helm by whose rules the current revision was rendered.
func (r record) helm() render.Helm {
	return cmp.Or(r.current().Helm, render.Helm3)
}

// withCurrent replaces the newest revision.
func (r record) withCurrent(revision Revision) record {
	r.Revisions = append(slices.Clone(r.Revisions[:len(r.Revisions)-1]), revision)
	return r
}

// withProposedRevision makes a revision the current one, unless the current one asks for the same objects. If that one is
// unfinished it is resumed.
func (r record) withProposedRevision(revision Revision) record {
	current := r.current()
	if r.hasRevision() && current.Digest == revision.Digest {
		current.Ignore, current.Helm = revision.Ignore, revision.Helm
		current.Chart, current.AppVersion = revision.Chart, revision.AppVersion
		if current.State == Deleting {
			// What is left may be in use, and is not for install hooks to set up again. A later delete starts afresh.
			current.Operation, current.HooksRan = revision.Operation, nil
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
	revision.Number, revision.State = current.Number+1, Pending
	r.Revisions = append(slices.Clone(r.Revisions), revision)
	return r
}

// withOutcome takes in what was done so far.
func (r record) withOutcome(outcome apply.Outcome) record {
	r.Inventory = outcome.Inventory
	if len(outcome.HooksRan) == 0 {
		return r
	}
	current := r.current()
	current.HooksRan = slices.Concat(current.HooksRan, outcome.HooksRan)
	return r.withCurrent(current)
}

// markedDeployed marks the current revision as the one that works.
func (r record) markedDeployed() record {
	current := r.current()
	current.State, current.HooksRan = Deployed, nil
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

// withoutOldRevisions forgets the oldest revisions, but never the last that worked or one that a rollback has yet to reach.
func (r record) withoutOldRevisions() record {
	excess, awaited := len(r.Revisions)-keptRevisions, r.unfinishedRollbackTarget()
	r.Revisions = slices.DeleteFunc(slices.Clone(r.Revisions), func(revision Revision) bool {
		if revision.State == Deployed || revision.Number == awaited || excess <= 0 {
			return false
		}
		excess--
		return true
	})
	return r
}
