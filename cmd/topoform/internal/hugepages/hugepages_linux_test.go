package hugepages

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"
)

var allocated []byte

// The package relies on how the runtime reuses a stack, which a new Go may change without any other sign.
func TestAllocationsLandInTheRegion(t *testing.T) {
	// Only a fresh process has a heap with no other free space.
	const child = "TOPOFORM_TEST_FRESH_HEAP"
	if os.Getenv(child) == "" {
		command := exec.Command(os.Args[0], "-test.run="+t.Name())
		command.Env = append(os.Environ(), child+"=1", "GOGC=off", "GOMAXPROCS=1")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}

	heap := growHeap()
	runtime.Gosched() // Lets the goroutine end.
	allocated = make([]byte, 8<<20)
	middle := uintptr(unsafe.Pointer(&allocated[len(allocated)/2]))
	if middle < heap.start || middle >= heap.end {
		t.Errorf("an allocation is at %#x, outside %#x to %#x", middle, heap.start, heap.end)
	}
}
