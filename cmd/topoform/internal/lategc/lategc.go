// Package lategc delays the first garbage collection, as a side effect of being imported. Setting GOGC turns it off.
//
// The libraries allocate more than Go's initial 4 MiB heap before main starts, and most runs end before they have
// filled 20 MiB. Collections at that size free almost nothing, yet take a fifth of such a run. This package imports only
// the standard library, so Go initializes it before the packages that allocate most.
package lategc

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstPercent makes the first collection start at five times the initial heap.
const firstPercent = 500

//nolint:gochecknoinits // By the time of main, the first collection has already run.
func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(firstPercent)
	// Nothing refers to this object, so its cleanup runs after the first collection.
	runtime.AddCleanup(new([64]byte), restore, usual)
}

// restore sets the usual percentage again, unless the program has chosen another in the meantime.
func restore(usual int) {
	current := debug.SetGCPercent(usual)
	if current != firstPercent {
		debug.SetGCPercent(current)
	}
}
