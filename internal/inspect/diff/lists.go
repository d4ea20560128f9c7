package diff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/pmezard/go-difflib/difflib"
)

// compareLists matches items by a field that identifies them, if there is one, so that an insertion shows as one
// difference.
func (c *comparison) compareLists(path, name string, before, after []any) {
	for _, key := range []string{"name", "mountPath", "containerPort", "port", "topologyKey", "key"} {
		old, ok := namesOf(before, key)
		if !ok {
			continue
		}
		if updated, ok := namesOf(after, key); ok {
			c.compareNamedItems(path, key, namedList{old, before}, namedList{updated, after})
			return
		}
	}
	c.compareUnnamedItems(path, name, before, after)
}

type namedList struct {
	names []string
	items []any
}

func (l namedList) item(name string) any {
	if i := slices.Index(l.names, name); i >= 0 {
		return l.items[i]
	}
	return nil
}

// sharedWith returns the names that both lists have, in l's order.
func (l namedList) sharedWith(other namedList) []any {
	var shared []any
	for _, name := range l.names {
		if slices.Contains(other.names, name) {
			shared = append(shared, name)
		}
	}
	return shared
}

// namesOf returns each item's value for key, and reports whether every item has one and they are all different.
func namesOf(items []any, key string) ([]string, bool) {
	names := make([]string, len(items))
	for i, item := range items {
		fields, _ := item.(map[string]any)
		switch name := fields[key].(type) {
		case string, int64, float64:
			names[i] = fmt.Sprint(name)
		default:
			return nil, false
		}
	}
	return names, len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names)
}

func (c *comparison) compareNamedItems(path, key string, before, after namedList) {
	compare := func(name string) {
		shown := c.masker.Text(name)
		if !isName(shown, "-_./*") {
			shown = strconv.Quote(shown)
		}
		c.compareValues(fmt.Sprintf("%s[%s=%s]", path, key, shown), name, before.item(name), after.item(name))
	}
	for _, name := range before.names {
		compare(name)
	}
	for _, name := range after.names {
		if before.item(name) == nil {
			compare(name)
		}
	}
	// Order matters to init containers, and to variables that refer to each other.
	if old, updated := before.sharedWith(after), after.sharedWith(before); !slices.Equal(old, updated) {
		c.fields = append(c.fields, Field{Path: path, Change: Reordered, Before: c.masker.Value("", old), After: c.masker.Value("", updated)})
	}
}

func (c *comparison) compareUnnamedItems(path, name string, before, after []any) {
	at := func(i int) string { return fmt.Sprintf("%s[%d]", path, i) }
	for _, op := range difflib.NewMatcher(encodeEach(before), encodeEach(after)).GetOpCodes() {
		i, j := op.I1, op.J1
		for ; i < op.I2 && j < op.J2; i, j = i+1, j+1 {
			c.compareValues(at(j), name, before[i], after[j])
		}
		for ; i < op.I2; i++ {
			c.addField(at(i), name, before[i], nil)
		}
		for ; j < op.J2; j++ {
			c.addField(at(j), name, nil, after[j])
		}
	}
}

func encodeEach(items []any) []string {
	encoded := make([]string, len(items))
	for i, item := range items {
		data, _ := json.Marshal(item) // decoded JSON always marshals
		encoded[i] = string(data)
	}
	return encoded
}
