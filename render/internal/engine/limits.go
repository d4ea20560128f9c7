package engine

import (
	"context"
	"reflect"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/limit"
)

// usage counts what one run has used of its limits.
type usage struct {
	steps, includes int
	// printed counts the bytes of finished files and of the templates that are running.
	printed int
	// heldByFrames is the sum of heldBytes over the call stack.
	heldByFrames int
	// measureCredit is how many entries checkStored may still measure. It keeps the time for measuring in proportion to
	// the run's own work.
	measureCredit int
}

// step counts one iteration of a range, call of a template or lookup, and checks for cancellation.
func (r *run) step() error {
	r.usage.steps++
	if r.usage.steps > limit.Steps {
		return limit.ErrSteps
	}
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	return nil
}

// output collects what a template prints.
type output struct {
	text  strings.Builder
	usage *usage
}

func (o *output) Write(data []byte) (int, error) {
	if o.usage.printed+len(data) > limit.RenderedBytes {
		return 0, limit.ErrRenderedBytes
	}
	o.usage.printed += len(data)
	o.text.Grow(len(data)) // Grow doubles the buffer. Write alone grows it in smaller steps, which leaves four times the garbage.
	return o.text.Write(data)
}

// These estimate the memory of a collection, and set how fast a run earns measureCredit.
const (
	listEntryBytes = 16
	mapEntryBytes  = 64
	mapBytes       = 256

	creditPerStore = 16
	bytesPerCredit = 256
	// initialDebt is large enough that an ordinary chart is never measured.
	initialDebt = 10_000
)

// countReceived records that a function has returned a value of this size. The running template may keep the value in a
// variable until it ends.
func (r *run) countReceived(size int) error {
	if f := r.stack.top(); size > f.heldBytes {
		r.usage.heldByFrames += size - f.heldBytes
		f.heldBytes = size
	}
	r.usage.measureCredit += size / bytesPerCredit
	if r.usage.heldByFrames > limit.HeldBytes {
		return limit.ErrHeldBytes
	}
	return nil
}

// checkStored checks the size of a value that a template keeps: in a variable that it reassigns, in a map that it
// changes, or as the dot of a deeply nested call.
//
// Measuring every such value would make a loop that fills a large map quadratic. So each call earns a little credit,
// and a value is measured only while the credit is not negative.
func (u *usage) checkStored(value any) error {
	u.measureCredit += creditPerStore
	switch value := value.(type) {
	case string:
		u.measureCredit += len(value) / bytesPerCredit
		if len(value) > limit.RenderedBytes {
			return limit.ErrRenderedBytes
		}
		return nil
	case []any:
		u.measureCredit += len(value) // Building the list took as long as measuring it will.
		if len(value) > limit.ListLength {
			return limit.ErrListLength
		}
	}
	if u.measureCredit < 0 {
		return nil
	}
	var m memoryEstimate
	m.add(value)
	u.measureCredit = min(u.measureCredit-m.entries, limit.ListLength)
	if m.bytes > limit.HeldBytes {
		return limit.ErrHeldBytes
	}
	return nil
}

// memoryEstimate adds up the memory of a value. A map or a list that is reachable twice counts once.
type memoryEstimate struct {
	entries, bytes int
	seen           map[uintptr]bool
}

func (m *memoryEstimate) add(value any) {
	// This uses a work list and not recursion, since a value can be nested to any depth.
	for pending := []any{value}; len(pending) > 0; {
		next := pending[len(pending)-1]
		pending = m.addOne(next, pending[:len(pending)-1])
	}
}

// addOne counts the value itself, and appends the values inside it to pending.
func (m *memoryEstimate) addOne(value any, pending []any) []any {
	m.entries++
	switch value := value.(type) {
	case string:
		m.bytes += len(value)
	case []int:
		m.bytes += len(value) * listEntryBytes / 2
	case []string:
		for _, text := range value {
			m.bytes += listEntryBytes + len(text)
		}
		m.entries += len(value)
	case []any:
		if isNew := m.markSeen(value); isNew {
			m.bytes += len(value) * listEntryBytes
			pending = append(pending, value...)
		}
	case map[string]any, chartutil.Values:
		if isNew := m.markSeen(value); isNew {
			entries, _ := asMap(value)
			m.bytes += mapBytes
			for key, item := range entries {
				m.bytes += mapEntryBytes + len(key)
				pending = append(pending, item)
			}
		}
	}
	return pending
}

// markSeen reports whether the collection is seen for the first time.
func (m *memoryEstimate) markSeen(collection any) bool {
	address := reflect.ValueOf(collection).Pointer()
	if m.seen[address] {
		return false
	}
	if m.seen == nil {
		m.seen = map[uintptr]bool{}
	}
	m.seen[address] = true
	return true
}

// inspect is called on values that are about to be printed, compared or searched. It records whether .Capabilities
// (see apis.go) or .Release is among them, and refuses a value that is too large or contains itself.
//
// Some charts do put a map inside itself. Printing it would overflow the stack, which ends the process. The caller
// walks the value anyway, so this check at most doubles the time.
func (r *run) inspect(values ...any) error {
	budget := sizeBudget{entries: limit.ValueEntries, bytes: limit.RenderedBytes}
	err := budget.spendAll(values, limit.ValueDepth)
	r.result.ReadAPIList = r.result.ReadAPIList || budget.hasCapabilities
	r.result.UsesRelease = r.result.UsesRelease || budget.hasRelease
	return err
}

// sizeBudget is what a value may still take when printed. Unlike in memoryEstimate, a shared map counts each time that
// it appears.
type sizeBudget struct {
	entries, bytes              int
	hasCapabilities, hasRelease bool
}

func (e *sizeBudget) spend(value any, depth int) error {
	e.entries--
	if depth == 0 || e.entries < 0 {
		return limit.ErrEndlessValue
	}
	switch value := value.(type) {
	case string:
		e.bytes -= len(value)
		if e.bytes < 0 {
			return limit.ErrRenderedBytes
		}
	case []any:
		return e.spendAll(value, depth-1)
	default:
		if list := reflect.ValueOf(value); isListOfCollections(list) {
			return e.spendItems(list, depth-1)
		}
		e.hasCapabilities = e.hasCapabilities || isCapabilities(value)
		entries, _ := asMap(value)
		e.hasRelease = e.hasRelease || entries["IsUpgrade"] != nil
		for _, item := range entries {
			if err := e.spend(item, depth-1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *sizeBudget) spendAll(values []any, depth int) error {
	for _, value := range values {
		if err := e.spend(value, depth); err != nil {
			return err
		}
	}
	return nil
}

// isListOfCollections reports whether a list has a type such as the [][]any of chunk, or the []map[string]any of fromToml.
func isListOfCollections(list reflect.Value) bool {
	if list.Kind() != reflect.Slice {
		return false
	}
	item := list.Type().Elem().Kind()
	return item == reflect.Slice || item == reflect.Map
}

func (e *sizeBudget) spendItems(list reflect.Value, depth int) error {
	for i := range list.Len() {
		if err := e.spend(list.Index(i).Interface(), depth); err != nil {
			return err
		}
	}
	return nil
}

// checkMergeable refuses two maps whose merge would recurse without end. Like a merge, it descends only where both have
// a map.
func checkMergeable(into, from map[string]any, depth int) error {
	if depth == 0 {
		return limit.ErrEndlessValue
	}
	for key, value := range from {
		source, isMap := asMap(value)
		if target, bothAre := asMap(into[key]); isMap && bothAre {
			if err := checkMergeable(target, source, depth-1); err != nil {
				return err
			}
		}
	}
	return nil
}

func asMap(value any) (map[string]any, bool) {
	switch value := value.(type) {
	case map[string]any:
		return value, true
	case chartutil.Values:
		return value, true
	}
	return nil, false
}
