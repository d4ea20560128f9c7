package instrument

import (
	"slices"
	"strconv"
	"strings"
)

// Hashed starts the name of a site whose action takes a checksum.
const Hashed = "#"

// site is where a call stands. It is named for what the result is used for, not for its line or its order,
// so that a generated value keeps its place when the template around it changes.
type site struct {
	// variable is assigned by the call's action, and key stands before the call, as in dict "key" (uuidv4).
	variable, key string
	items         string
	hashed        bool
	// from and to bound the body's text before the action.
	from, to int
}

func (r *reader) site(a action, i int) site {
	s := site{items: r.block.items, from: r.block.body.start, to: a.start}
	if a.word(1) == ":" || a.word(1) == "=" {
		s.variable = a.word(0)
	}
	s.hashed = slices.ContainsFunc(a.tokens, func(t token) bool { return strings.HasSuffix(t.text, "sum") && !strings.ContainsAny(t.text, ".$") })
	before := a.word(i - 1)
	if before == "(" {
		before = a.word(i - 2)
	}
	if strings.HasPrefix(before, `"`) && !strings.ContainsAny(before, "% ") {
		s.key = before
	}
	return s
}

// expression returns template code for the site's name.
func (s site) expression(text string) string {
	name := s.variable
	if name == "" {
		name = lastKey(text[s.from:s.to])
	}
	if s.hashed {
		name = Hashed + name
	}
	quoted := strconv.Quote(name + s.key)
	if s.items == "" {
		return quoted
	}
	return "(" + Variable + ".In " + quoted + s.items + ")"
}

// lastKey returns the key of the nearest `key:` or `key=` line at the end of text. For `value:`, which
// says nothing, it adds the line above, as in `- name: PASSWORD`.
func lastKey(text string) string {
	const nearby = 1000
	text = text[max(0, len(text)-nearby):]
	for distance := 0; distance < 5 && text != ""; distance++ {
		var line string
		text, line = cutLastLine(text)
		end := strings.IndexAny(line, ":=")
		if end < 0 || strings.HasPrefix(line, "#") || distance > 0 && strings.HasPrefix(line, "{{") {
			continue
		}
		key := strings.Trim(line[:end], `- "'`)
		if key == "value" {
			_, above := cutLastLine(text)
			return above
		}
		return key
	}
	return ""
}

func cutLastLine(text string) (rest, line string) {
	cut := strings.LastIndexByte(text, '\n')
	return text[:max(cut, 0)], strings.TrimSpace(text[cut+1:])
}
