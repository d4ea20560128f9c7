package engine

import (
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// Site is where a call stands in its template. It holds no line number, so that it outlasts most edits.
// It is a string because a template's constants can be nothing richer.
type Site string

func newSite(name, id, loops string) Site { return Site(id + " " + loops + " " + name) }

func (s Site) parts() (name, id, loops string) {
	id, rest, _ := strings.Cut(string(s), " ")
	loops, name, _ = strings.Cut(rest, " ")
	return name, id, loops
}

// The marks for the ranges around a site.
const (
	// inTurn is the body of a range, and noTurn its else.
	inTurn = 't'
	noTurn = 'e'
)

// checksumMark starts the name of a site whose action takes a checksum.
const checksumMark = "#"

// siteName says what an action's result is used for: the variable that it is assigned to, or the key that
// it is printed under. Golden files and release records depend on these names, so they must not change.
func (a *annotator) siteName(in *action) string {
	name := in.variable
	if name == "" {
		name = lastKey(a.text[a.bodyStart():strings.LastIndex(a.text[:in.pos], "{{")])
	}
	if in.pipe != nil && takesChecksum(in.pipe) {
		return checksumMark + name
	}
	return name
}

// bodyStart returns the position past the name of a named template, or 0 for the top level.
func (a *annotator) bodyStart() int {
	if a.tree.Name == topName {
		return 0
	}
	for before := a.text[:a.tree.Root.Pos]; ; {
		at := strings.LastIndex(before, a.tree.Name)
		if at < 1 {
			return int(a.tree.Root.Pos)
		}
		before = before[:at-1]
		keyword := strings.TrimSpace(before)
		if strings.HasSuffix(keyword, "define") || strings.HasSuffix(keyword, "block") {
			return at + len(a.tree.Name) + len(`"`)
		}
	}
}

func takesChecksum(node parse.Node) bool {
	switch node := node.(type) {
	case *parse.IdentifierNode:
		return strings.HasSuffix(node.Ident, "sum")
	case *parse.ChainNode:
		return takesChecksum(node.Node)
	case *parse.PipeNode:
		return slices.ContainsFunc(node.Cmds, func(cmd *parse.CommandNode) bool { return slices.ContainsFunc(cmd.Args, takesChecksum) })
	}
	return false
}

// keyBefore returns the quoted word at the end of text, as in: dict "key" (uuidv4).
func keyBefore(text string) string {
	text = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text), "("))
	if !strings.HasSuffix(text, `"`) {
		return ""
	}
	word := text[strings.LastIndexAny(text, " \t\r\n(|")+1:]
	if _, err := strconv.Unquote(word); err != nil || strings.Contains(word, "%") {
		return ""
	}
	return word
}

// lastKey returns the key of the nearest `key:` or `key=` line at the end of text. For `value:`, which
// says nothing, it returns the line above, as in `- name: PASSWORD`.
func lastKey(text string) string {
	const nearbyBytes, nearbyLines = 1000, 5
	text = text[max(0, len(text)-nearbyBytes):]
	for distance := 0; distance < nearbyLines && text != ""; distance++ {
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
