package hugepages

import (
	"runtime"
	"syscall"
	"unsafe"
)

// frameSize takes a stack of 32 MiB, since the size of a stack is a power of two.
const frameSize = 16 << 20

// region is a range of addresses.
type region struct{ start, end uintptr }

//nolint:gochecknoinits // By the time of main, half of the page faults have happened.
func init() {
	heap := growHeap()
	heap.advise(syscall.MADV_HUGEPAGE)
	// A run that gets as far as a collection may be a long one. Its runtime returns memory to the kernel in small pieces,
	// which the kernel would keep filling up to huge pages again.
	runtime.AddCleanup(new([64]byte), func(heap region) { heap.advise(syscall.MADV_NOHUGEPAGE) }, heap)
}

// growHeap makes the runtime map the memory that its next allocations will use. Go has no call for that. But stacks come
// from the heap, and a goroutine that ends gives a large stack back at once, untouched.
func growHeap() region {
	stacks := make(chan region)
	go func() {
		// The variable moves with the stack: from the start of the heap to the end of the new memory.
		var onStack byte
		start := uintptr(unsafe.Pointer(&onStack))
		growStack(false)
		stacks <- region{start: start, end: uintptr(unsafe.Pointer(&onStack))}
	}()
	return <-stacks
}

// growStack has a huge frame, since it needs room for the result of a call that it never makes.
//
//go:noinline
func growStack(never bool) {
	if never {
		_ = hugeResult()
	}
}

//go:noinline
func hugeResult() (result [frameSize]byte) { return result }

func (r region) advise(advice uintptr) {
	pageStart := r.start &^ uintptr(syscall.Getpagesize()-1)
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, pageStart, r.end-pageStart, advice)
}
