package prefault

import (
	"runtime"
	"syscall"
	"unsafe"
)

const (
	// madvPopulateWrite has the kernel supply pages as a first write would, and changes no content.
	madvPopulateWrite = 23

	surelyUsed = 6 << 20
	batch      = 128 << 10
)

// frontier is so large that it lies past all that has been allocated before it.
var frontier *[40 << 10]byte

//nolint:gochecknoinits // By the time of main it is too late.
func init() {
	if runtime.GOMAXPROCS(0) > 1 {
		frontier = new([40 << 10]byte)
		go populate(uintptr(unsafe.Pointer(frontier)) &^ uintptr(syscall.Getpagesize()-1))
	}
}

// populate fails on what the runtime has not mapped yet, and always before Linux 5.14. It waits 10 ms at most.
func populate(from uintptr) {
	pause := syscall.NsecToTimespec(50_000)
	for at, pauses := from, 0; at < from+surelyUsed && pauses < 100; {
		if _, _, failure := syscall.Syscall(syscall.SYS_MADVISE, at, batch, madvPopulateWrite); failure == 0 {
			at += batch
		} else {
			_, pauses = syscall.Nanosleep(&pause, nil), pauses+1
		}
	}
}
