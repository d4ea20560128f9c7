package apply

import "github.com/topoform/topoform/manifest"

// Ignore leaves fields to others once the object exists.
type Ignore struct {
	Target manifest.Target `json:"target"`
	// Paths are JSON pointers, in which * stands for every item of a list or key of a map.
	Paths []string `json:"paths"`
}
