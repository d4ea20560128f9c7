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
// call for that, so one block is allocated, never touched, and handed back.
//
// A long run must undo it, or the kernel would keep filling in what the runtime has released.
func useHugePages() (undo func()) {
	block = make([]byte, size)
	start := uintptr(unsafe.Pointer(&block[0])) // As a pointer, it would keep the block alive.
	block = nil
	advise(start, size, syscall.MADV_HUGEPAGE)
	go advise(start, surelyUsed, madvPopulateWrite)
	runtime.GC()
	return func() { advise(start, size, syscall.MADV_NOHUGEPAGE) }
}

// advise changes no content, so nothing is lost on a kernel that refuses.
func advise(start, length, advice uintptr) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, length, advice)
}
