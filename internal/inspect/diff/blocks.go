package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
)

const (
	// repeatsFrom is the number of objects from which a change that they share is shown once.
	repeatsFrom = 3
	// namedUpTo is the most objects that are named for a change to their own labels or annotations. More are counted.
	namedUpTo = 10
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

// blocksOf gives each object a block for the changes that are its own, and then one to each change that repeats.
func blocksOf(entries []Entry) []block {
	// keys identifies each changed field with its values, and sharers lists the entries that have it.
	keys, sharers := make([][]string, len(entries)), map[string][]int{}
	for i, entry := range entries {
		if entry.Action != "change" {
			continue
		}
		for _, field := range entry.Fields {
			key, _ := json.Marshal([]any{entry.Note, entry.Open, field}) // decoded JSON always marshals
			keys[i], sharers[string(key)] = append(keys[i], string(key)), append(sharers[string(key)], i)
		}
	}

	var blocks []block
	var repeats []*repeat
	bySharers := map[string]*repeat{}
	for i, entry := range entries {
		var own []Field
		for j, field := range entry.Fields {
			if keys[i] == nil || len(sharers[keys[i][j]]) < repeatsFrom {
				own = append(own, field)
			} else if shared := sharers[keys[i][j]]; shared[0] == i {
				set := fmt.Sprint(shared)
				if bySharers[set] == nil {
					bySharers[set] = newRepeat(entries, shared)
					repeats = append(repeats, bySharers[set])
				}
				bySharers[set].Fields = append(bySharers[set].Fields, field)
			}
		}
		if len(own) > 0 || len(entry.Fields) == 0 {
			blocks = append(blocks, block{entry.Action, entry.Object.String(), details(entry.Object.Namespace, entry.Note, entry.Open), linesOf(own)})
		}
	}
	for _, r := range repeats {
		blocks = append(blocks, r.block())
	}
	return blocks
}

// repeat is the fields that change alike in a set of objects.
type repeat struct {
	Entry

	objects []manifest.ID
}

func newRepeat(entries []Entry, sharers []int) *repeat {
	r := &repeat{Entry: entries[sharers[0]]}
	r.Fields = nil
	for _, i := range sharers {
		r.objects = append(r.objects, entries[i].Object)
		if entries[i].Object.Namespace != r.Object.Namespace {
			r.Object.Namespace = ""
		}
	}
	return r
}

func (r *repeat) block() block {
	var items []string
	if len(r.objects) <= namedUpTo || slices.ContainsFunc(r.Fields, func(f Field) bool { return !strings.HasPrefix(f.Path, "metadata.") }) {
		for _, id := range r.objects {
			if r.Object.Namespace == "" {
				items = append(items, id.String()+details(id.Namespace, "", ""))
			} else {
				items = append(items, id.String())
			}
		}
	} else {
		items = summarizeByKind(r.objects)
	}
	return block{r.Action, count(len(r.objects), "object"), details(r.Object.Namespace, r.Note, r.Open), append(linesOf(r.Fields), wrap("in: ", items)...)}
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

func details(namespace, note, open string) string {
	var text string
	if namespace != "" {
		text = " in " + namespace
	}
	if note != "" {
		text += " (" + note + ")"
	}
	if open != "" {
		text += " [dry run deferred: " + open + "]"
	}
	return text
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
