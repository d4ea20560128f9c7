// Package firstheap readies the heap for a short run, as a side effect of being imported.
//
// The libraries allocate more than Go's initial 4 MiB heap before main starts, and most runs end before they have
// filled 20 MiB. Collections at that size free next to nothing, yet take a fifth of such a run, and page faults take
// about as much. This package imports only the standard library, so it is initialized before those that allocate most.
package firstheap

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// firstPercent makes the first collection come at five times the initial heap, which is size.
	firstPercent = 500
	size         = 20 << 20
)

//nolint:gochecknoinits // By the time of main it is too late.
func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(-1)
	undo := useHugePages()
	debug.SetGCPercent(firstPercent)
	runtime.AddCleanup(new([64]byte), func(usual int) {
		undo()
		if chosen := debug.SetGCPercent(usual); chosen != firstPercent {
			debug.SetGCPercent(chosen) // The program has since made its own choice.
		}
	}, usual)
}
