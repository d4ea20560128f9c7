package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
)

const (
	// minShared is how many objects have to share a change for it to be shown only once.
	minShared = 3
	// maxNamed is how many objects are all named for a shared change to their metadata. More are summarized by kind.
	maxNamed  = 10
	listWidth = 110
)

// block is a heading with the lines below it. It is about one object, or about a change that many share.
type block struct {
	action, subject, details string
	body                     []line
}

func (b block) sign() byte {
	switch b.action {
	case "create", "add":
		return '+'
	case "prune", "remove":
		return '-'
	case "replace":
		return '!'
	case "keep":
		return '='
	case "hook":
		return '>'
	}
	return '~'
}

// blocksOf returns a block for each object with the changes that only it has, and then a block for each shared change.
func blocksOf(entries []Entry) []block {
	sharers := findSharers(entries)
	var blocks []block
	var shared []*sharedChange
	bySharers := map[string]*sharedChange{}
	for i, entry := range entries {
		var own []Field
		for j, field := range entry.Fields {
			indexes := sharers[fieldIndex{i, j}]
			switch {
			case len(indexes) < minShared:
				own = append(own, field)
			case indexes[0] == i: // The first entry that has the field adds it for all.
				key := fmt.Sprint(indexes)
				if bySharers[key] == nil {
					bySharers[key] = newSharedChange(entries, indexes)
					shared = append(shared, bySharers[key])
				}
				bySharers[key].Fields = append(bySharers[key].Fields, field)
			}
		}
		if len(own) > 0 || len(entry.Fields) == 0 {
			details := describeDetails(entry.Object.Namespace, entry.Note, entry.Deferred)
			blocks = append(blocks, block{entry.Action, entry.Object.String(), details, linesOf(own)})
		}
	}
	for _, change := range shared {
		blocks = append(blocks, change.block())
	}
	return blocks
}

// fieldIndex identifies entries[entry].Fields[field].
type fieldIndex struct{ entry, field int }

// findSharers returns, for each field of a changed object, the indexes of the entries in which it changes in the same way.
func findSharers(entries []Entry) map[fieldIndex][]int {
	keys := map[fieldIndex]string{}
	byKey := map[string][]int{}
	for i, entry := range entries {
		if entry.Action != "change" {
			continue
		}
		for j, field := range entry.Fields {
			encoded, _ := json.Marshal([]any{entry.Note, entry.Deferred, field}) // Decoded JSON always marshals.
			key := string(encoded)
			keys[fieldIndex{i, j}] = key
			byKey[key] = append(byKey[key], i)
		}
	}
	sharers := make(map[fieldIndex][]int, len(keys))
	for index, key := range keys {
		sharers[index] = byKey[key]
	}
	return sharers
}

// sharedChange holds the fields that change in the same way in several objects.
type sharedChange struct {
	Entry

	objects []manifest.ID
}

func newSharedChange(entries []Entry, sharers []int) *sharedChange {
	c := &sharedChange{Entry: entries[sharers[0]]}
	c.Fields = nil
	for _, i := range sharers {
		c.objects = append(c.objects, entries[i].Object)
		if entries[i].Object.Namespace != c.Object.Namespace {
			c.Object.Namespace = ""
		}
	}
	return c
}

func (c *sharedChange) block() block {
	var items []string
	onlyMetadata := !slices.ContainsFunc(c.Fields, func(f Field) bool { return !strings.HasPrefix(f.Path, "metadata.") })
	if len(c.objects) <= maxNamed || !onlyMetadata {
		for _, id := range c.objects {
			if c.Object.Namespace == "" {
				items = append(items, id.String()+describeDetails(id.Namespace, "", ""))
			} else {
				items = append(items, id.String())
			}
		}
	} else {
		items = summarizeByKind(c.objects)
	}
	return block{c.Action, text.Count(len(c.objects), "object"), describeDetails(c.Object.Namespace, c.Note, c.Deferred), append(linesOf(c.Fields), wrap("in: ", items)...)}
}

// summarizeByKind counts the objects of each kind and names the first few, with the most frequent kind first.
func summarizeByKind(objects []manifest.ID) []string {
	const namedPerKind = 3
	names := map[string][]string{}
	for _, id := range objects {
		names[id.Kind] = append(names[id.Kind], id.Name)
	}
	byFrequency := func(a, b string) int { return cmp.Or(len(names[b])-len(names[a]), cmp.Compare(a, b)) }
	var summaries []string
	for _, kind := range slices.SortedFunc(maps.Keys(names), byFrequency) {
		shown := names[kind]
		if len(shown) > namedPerKind {
			shown = append(slices.Clip(shown[:namedPerKind]), "…")
		}
		summaries = append(summaries, fmt.Sprintf("%d %s (%s)", len(names[kind]), kind, strings.Join(shown, ", ")))
	}
	return summaries
}

func wrap(label string, items []string) []line {
	lines := []line{{' ', label + items[0]}}
	for _, item := range items[1:] {
		if last := &lines[len(lines)-1]; len(last.text)+len(item) < listWidth {
			last.text += ", " + item
		} else {
			last.text += ","
			lines = append(lines, line{' ', strings.Repeat(" ", len(label)) + item})
		}
	}
	return lines
}

func linesOf(fields []Field) []line {
	var lines []line
	for _, field := range fields {
		lines = append(lines, field.lines()...)
	}
	return lines
}

func describeDetails(namespace, note, deferred string) string {
	var text string
	if namespace != "" {
		text = " in " + namespace
	}
	if note != "" {
		text += " (" + note + ")"
	}
	if deferred != "" {
		text += " [dry run deferred: " + deferred + "]"
	}
	return text
}
