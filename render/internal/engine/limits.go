package engine

import (
	"context"
	"reflect"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/limit"
)

// usage is what one run has used of its limits.
type usage struct {
	steps, includes int
	// printed counts the bytes of finished files and of the templates that are running.
	printed int
	// inFrames is the sum of what the frames on the call stack hold.
	inFrames int
	// credit is how many entries hold may measure. It keeps measuring in proportion to the run's own work.
	credit int
}

// step counts a turn of a range, or a call of a template.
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
	o.text.Grow(len(data)) // It doubles, where Write alone would leave four times as much garbage.
	return o.text.Write(data)
}

// The cost of an entry, in bytes, and the credit that a run earns for measuring.
const (
	listEntryBytes = 16
	mapEntryBytes  = 64
	mapBytes       = 256

	creditPerHold  = 16
	bytesPerCredit = 256
	// startingDebt spares the usual chart all measuring.
	startingDebt = 10_000
)

// received notes that a function has given the running template a value of that size, which a variable may
// keep until the template ends.
func (r *run) received(size int) error {
	if f := r.stack.top(); size > f.held {
		r.usage.inFrames += size - f.held
		f.held = size
	}
	r.usage.credit += size / bytesPerCredit
	if r.usage.inFrames > limit.HeldBytes {
		return limit.ErrHeldBytes
	}
	return nil
}

// hold checks a value that a template keeps: in a variable that it assigns anew, in a map that it changes,
// or as the dot of a deep call. To measure every such value would make a loop over a large map quadratic,
// so a value is measured only while there is credit, and each call earns a little.
func (u *usage) hold(value any) error {
	u.credit += creditPerHold
	switch value := value.(type) {
	case string:
		u.credit += len(value) / bytesPerCredit
		if len(value) > limit.RenderedBytes {
			return limit.ErrRenderedBytes
		}
		return nil
	case []any:
		u.credit += len(value) // Making the list took as long.
		if len(value) > limit.ListLength {
			return limit.ErrListLength
		}
	}
	if u.credit < 0 {
		return nil
	}
	var m memory
	m.add(value)
	u.credit = min(u.credit-m.entries, limit.ListLength)
	if m.bytes > limit.HeldBytes {
		return limit.ErrHeldBytes
	}
	return nil
}

// memory is an estimate of what a value takes. A map or a list that is reached twice counts once.
type memory struct {
	entries, bytes int
	seen           map[uintptr]bool
}

func (m *memory) add(value any) {
	// A queue in place of recursion, since a value can be nested without bound.
	for queue := []any{value}; len(queue) > 0; {
		next := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		m.entries++
		if entries, isMap := asMap(next); isMap && m.isNew(next) {
			m.bytes += mapBytes
			for key, item := range entries {
				m.bytes += mapEntryBytes + len(key)
				queue = append(queue, item)
			}
		}
		switch next := next.(type) {
		case string:
			m.bytes += len(next)
		case []int:
			m.bytes += len(next) * listEntryBytes / 2
		case []string:
			for _, text := range next {
				m.bytes += listEntryBytes + len(text)
			}
			m.entries += len(next)
		case []any:
			if m.isNew(next) {
				m.bytes += len(next) * listEntryBytes
				queue = append(queue, next...)
			}
		}
	}
}

func (m *memory) isNew(collection any) bool {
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

// inspect is called on values that are about to be printed or looked into. It records whether .Capabilities is among
// them, and refuses values that could not be printed or copied. A template may put a map inside itself,
// and some charts do; following it would overflow the stack, which ends the process. The check comes where
// a value is followed anyway, so it adds at most as much again.
func (r *run) inspect(values ...any) error {
	room := extent{entries: limit.ValueEntries, bytes: limit.RenderedBytes}
	err := room.takeAll(values, limit.ValueDepth)
	r.result.ReadAPIList = r.result.ReadAPIList || room.hasCapabilities
	return err
}

// extent is the room that is left for a value as it would be printed.
type extent struct {
	entries, bytes  int
	hasCapabilities bool
}

func (e *extent) take(value any, depth int) error {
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
		return e.takeAll(value, depth-1)
	case [][]any: // What chunk returns.
		for _, list := range value {
			if err := e.takeAll(list, depth-1); err != nil {
				return err
			}
		}
	default:
		e.hasCapabilities = e.hasCapabilities || isCapabilities(value)
		entries, _ := asMap(value)
		for _, item := range entries {
			if err := e.take(item, depth-1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *extent) takeAll(values []any, depth int) error {
	for _, value := range values {
		if err := e.take(value, depth); err != nil {
			return err
		}
	}
	return nil
}

// checkMergeable refuses two maps that a merge would follow without end. It goes only where both have a map.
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
