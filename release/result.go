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
	// State is the revision's.
	State State `json:"state"`
	// Upgraded is set where a revision was rolled out, and not merely kept or repaired.
	Upgraded bool           `json:"upgraded"`
	Changes  []apply.Change `json:"changes"`
	// Notes is the chart's NOTES.txt, after a change. Secret values in it are masked.
	Notes string `json:"notes,omitempty"`

	Inventory apply.Inventory `json:"-"`
	// RetryAt is when applying the same inputs would next do something, or zero.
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

// maskNote spares a run with no notes the cost of indexing its secrets.
func (r *run) maskNote(note string) string {
	if note == "" {
		return ""
	}
	return r.secrets.Text(note)
}
