package apply

import "github.com/topoform/topoform/manifest"

// Event is a piece of progress. It holds no Secret's value.
type Event struct {
	// Object is zero for news of the whole release.
	Object  manifest.ID
	Message string
	Warning bool
	// Waiting marks a state that a later Event for the same object replaces.
	Waiting bool
}

func (e Event) String() string {
	if e.Object == (manifest.ID{}) {
		return e.Message
	}
	return e.Object.String() + ": " + e.Message
}
