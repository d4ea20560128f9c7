package render

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

// The limits are far above what real charts need. docs/limits.md states them.
const (
	mebibyte = 1 << 20

	maxChartBytes   = 100 * mebibyte
	maxChartFiles   = 20_000
	maxChartNesting = 16

	maxRenderedBytes = 64 * mebibyte
	maxDocuments     = 50_000
	maxRenderTime    = time.Minute
	maxRenderMemory  = 200 * mebibyte
	maxCallDepth     = 1000
	maxSteps         = 2_000_000
	maxListLength    = 1_000_000
	maxValueDepth    = 1000
	maxValueSize     = 10_000_000
)

// limitError is the refusal of a chart that goes past a limit.
type limitError struct {
	what  string
	limit int
	unit  string
}

func (e limitError) Error() string {
	return fmt.Sprintf("%s than the limit of %d %s", e.what, e.limit, e.unit)
}

var (
	errChartTooLarge  error = limitError{"with its subcharts unpacked, it is larger", maxChartBytes / mebibyte, "MiB"}
	errTooManyFiles   error = limitError{"with its subcharts, it holds more", maxChartFiles, "files"}
	errTooNested      error = limitError{"subcharts are nested deeper", maxChartNesting, "levels"}
	errTooMuchText    error = limitError{"it renders more", maxRenderedBytes / mebibyte, "MiB"}
	errTooManyObjects error = limitError{"the chart renders more", maxDocuments, "objects"}
	errTooSlow        error = limitError{"rendering takes longer", int(maxRenderTime / time.Second), "seconds"}
	errTooMuchMemory  error = limitError{"rendering takes more memory", maxRenderMemory / mebibyte, "MiB; look for a loop without end"}
	errListTooLong    error = limitError{"the list would be longer", maxListLength, "entries"}
	errTooDeep        error = limitError{"include and tpl are nested deeper", maxCallDepth, "calls; look for one that calls itself"}
	errEndlessValue   error = limitError{"it prints, copies or compares a value that holds itself, or is nested deeper", maxValueDepth, "levels"}
	errTooManySteps   error = limitError{"rendering takes more turns and calls", maxSteps, "steps; look for a loop without end"}
)

// memoryWatch tells when the process has grown by more than one render may use. The engine prints to
// buffers of its own, so that is the only sign of a template that prints without end.
type memoryWatch struct {
	// mutex also holds the template back while memory is measured.
	mutex    sync.Mutex
	measured time.Time
	least    uint64
}

const memoryInterval = 10 * time.Millisecond

// exceeded is cheap to call more often than it measures.
func (w *memoryWatch) exceeded() bool {
	const live, withGarbage = "/gc/heap/live:bytes", "/memory/classes/heap/objects:bytes"
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if time.Since(w.measured) < memoryInterval {
		return false
	}
	w.measured = time.Now()
	if used := memoryInUse(live); w.least == 0 || used < w.least {
		w.least = used
	}
	if memoryInUse(withGarbage) < w.least+maxRenderMemory {
		return false
	}
	runtime.GC()
	if memoryInUse(live) < w.least+maxRenderMemory {
		return false
	}
	w.measured = time.Time{} // So that the next caller learns of it too.
	return true
}

func memoryInUse(heap string) uint64 {
	samples := []metrics.Sample{{Name: heap}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}
