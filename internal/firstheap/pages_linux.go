package firstheap

import (
	"runtime"
	"syscall"
	"unsafe"
)

const (
	// madvPopulateWrite has the kernel supply pages as a first write would, and changes no content.
	madvPopulateWrite = 23
	// surelyUsed is what every run fills.
	surelyUsed = 8 << 20
)

// block is a variable of the package so that it is allocated on the heap.
var block []byte

// useHugePages asks for 2 MiB pages where the first allocations will go, and has an idle core fault them in. Go has no
// call for that, so one block is allocated, never touched, and handed back. A kernel that refuses loses nothing.
func useHugePages() {
	block = make([]byte, size)
	_ = syscall.Madvise(block, syscall.MADV_HUGEPAGE)
	start := uintptr(unsafe.Pointer(&block[0]))                                   // As a pointer, it would keep the block alive.
	go syscall.Syscall(syscall.SYS_MADVISE, start, surelyUsed, madvPopulateWrite) //nolint:errcheck // It fails before Linux 5.14.
	block = nil
	runtime.GC()
}
