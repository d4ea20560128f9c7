package release

import (
	"cmp"
	"time"

	"github.com/topoform/topoform/apply"
)

// Result is what an apply, a rollback, a test or a delete really did.
type Result struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Revision  int    `json:"revision,omitempty"`
	// State is the state of that revision.
	State State `json:"state"`
	// Upgraded is set if a revision was rolled out. It is not set if the release was unchanged or only repaired.
	Upgraded bool           `json:"upgraded"`
	Changes  []apply.Change `json:"changes"`
	// Notes is the chart's NOTES.txt, with secret values masked. It is set only if a revision was rolled out.
	Notes string `json:"notes,omitempty"`

	Inventory apply.Inventory `json:"-"`
	// RetryAt is when applying the same inputs would next change something, such as a certificate. It is zero for
	// never.
	RetryAt time.Time `json:"-"`
}

func (r *run) newResult(from record, changes []apply.Change) *Result {
	result := &Result{
		Name: r.store.Name, Namespace: r.store.Namespace, Revision: from.current().Number, State: cmp.Or(from.current().State, Deleted),
		Changes: []apply.Change{}, Inventory: from.Inventory, RetryAt: from.Inventory.RetryAt(),
	}
	for _, change := range changes {
		change.Note = r.maskNote(change.Note)
		result.Changes = append(result.Changes, change)
	}
	if renew := from.Inputs.RenewAt; !renew.IsZero() && (result.RetryAt.IsZero() || renew.Before(result.RetryAt)) {
		result.RetryAt = renew
	}
	return result
}

// maskNote masks the secrets in a note. It returns early for an empty note, because building the masker takes time.
func (r *run) maskNote(note string) string {
	if note == "" {
		return ""
	}
	return r.secrets.Text(note)
}
