package apply

import (
	"fmt"

	"github.com/topoform/topoform/manifest"
)

// Event is a progress message. It never contains a Secret's value.
type Event struct {
	// Object is zero for a message about the whole release.
	Object  manifest.ID
	Message string
	Warning bool
	// Waiting marks a temporary state, which the next Event for the same object replaces.
	Waiting bool
	// Trouble marks a wait that is not going well, as when a pod crashes or cannot be placed.
	Trouble bool
	// Needs is the consent that would allow an action that topoform has skipped.
	Needs Consent
}

func (e Event) String() string {
	if e.Object == (manifest.ID{}) {
		return e.Message
	}
	return e.Object.String() + ": " + e.Message
}

func newWarning(id manifest.ID, format string, args ...any) Event {
	return Event{Object: id, Message: fmt.Sprintf(format, args...), Warning: true}
}
