// Package helm names the major versions of Helm, whose rules for rendering differ. To find every
// difference, search for helm.V4.
package helm

// Version is a major version of Helm.
type Version int

// The versions whose rules are known.
const (
	V3 Version = 3
	V4 Version = 4
)
