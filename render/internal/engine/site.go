package engine

import (
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// Site identifies a call within its template. It has no line number, so that it stays the same through most edits of
// the file. It is a string because it travels as a constant in the template's tree.
type Site string

func newSite(name, id, loops string) Site { return Site(id + " " + loops + " " + name) }

func (s Site) parts() (name, id, loops string) {
	id, rest, _ := strings.Cut(string(s), " ")
	loops, name, _ = strings.Cut(rest, " ")
	return name, id, loops
}

// A Site has one of these characters for each range around it.
const (
	inRangeBody = 't'
	inRangeElse = 'e'
)

// checksumMark starts the name of a site whose action takes a checksum.
const checksumMark = "#"

// siteName names a site after the use of its result: the variable that it is assigned to, or the YAML key that it is
// printed under. Golden files and release records depend on these names, so they must not change.
func (a *annotator) siteName(current *action) string {
	name := current.variable
	if name == "" {
		name = lastYAMLKey(a.text[a.bodyStart():strings.LastIndex(a.text[:current.pos], "{{")])
	}
	if current.pipe != nil && takesChecksum(current.pipe) {
		return checksumMark + name
	}
	return name
}

// bodyStart returns the offset just past the name in a define or block action, or 0 for the top level of a file.
func (a *annotator) bodyStart() int {
	if a.tree.Name == topLevelName {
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

// quotedKeyBefore returns the quoted word at the end of text, as in: dict "key" (uuidv4).
func quotedKeyBefore(text string) string {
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

// lastYAMLKey returns the key of the last `key:` or `key=` line near the end of text. The key `value` identifies
// nothing, so for that it returns the line above, such as `- name: PASSWORD`.
func lastYAMLKey(text string) string {
	const nearbyBytes, nearbyLines = 1000, 5
	text = text[max(0, len(text)-nearbyBytes):]
	for distance := 0; distance < nearbyLines && text != ""; distance++ {
		var line string
		text, line = cutLastLine(text)
		end := strings.IndexAny(line, ":=")
		isEarlierAction := distance > 0 && strings.HasPrefix(line, "{{")
		if end < 0 || strings.HasPrefix(line, "#") || isEarlierAction {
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
