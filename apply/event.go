package apply

import (
	"fmt"

	"github.com/topoform/topoform/manifest"
)

// Event is a piece of progress. It holds no Secret's value.
type Event struct {
	// Object is zero for news of the whole release.
	Object  manifest.ID
	Message string
	Warning bool
	// Waiting marks a state that a later Event for the same object replaces.
	Waiting bool
	// Trouble marks a wait that is not going well, as when a pod crashes or cannot be placed.
	Trouble bool
	// Needs is what would let topoform do what it has held back.
	Needs Consent
}

func (e Event) String() string {
	if e.Object == (manifest.ID{}) {
		return e.Message
	}
	return e.Object.String() + ": " + e.Message
}

func warning(id manifest.ID, format string, args ...any) Event {
	return Event{Object: id, Message: fmt.Sprintf(format, args...), Warning: true}
}
