package diff

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/pmezard/go-difflib/difflib"
	"sigs.k8s.io/yaml"
)

const (
	contextLines = 2
	inlineWidth  = 80 // a longer map or list is shown as a block of YAML
)

// line is one line of an entry's body. Its sign is +, -, ~ or a space.
type line struct {
	sign byte
	text string
}

func (f Field) lines() []line {
	switch f.Change {
	case Added:
		return valueLines('+', f.Path, abridged(f.After))
	case Removed:
		return valueLines('-', f.Path, abridged(f.Before))
	case Reordered:
		return []line{{'~', fmt.Sprintf("%s order: %s → %s", f.Path, inline(f.Before), inline(f.After))}}
	case Changed:
	}
	if equal(f.Before, f.After) {
		return []line{{'~', f.Path + ": (a secret value changes)"}}
	}
	before, wasText := f.Before.(string)
	after, isText := f.After.(string)
	if wasText && isText && (isBlock(before) || isBlock(after)) {
		return append([]line{{'~', f.Path + ":"}}, textLines(before, after)...)
	}
	if isBlock(f.Before) || isBlock(f.After) {
		return append(valueLines('-', f.Path, f.Before), valueLines('+', f.Path, f.After)...)
	}
	return []line{{'~', fmt.Sprintf("%s: %s → %s", f.Path, inline(f.Before), inline(f.After))}}
}

func valueLines(sign byte, path string, value any) []line {
	if !isBlock(value) {
		return []line{{sign, path + ": " + inline(value)}}
	}
	text, ok := value.(string)
	if !ok {
		block, _ := yaml.Marshal(value) // decoded JSON always marshals
		text = string(block)
	}
	return appendIndented([]line{{sign, path + ":"}}, sign, strings.Split(strings.TrimSuffix(text, "\n"), "\n"))
}

// textLines shows the lines that differ between two texts, with a few around them.
func textLines(before, after string) []line {
	before, ended := strings.CutSuffix(before, "\n")
	after, ends := strings.CutSuffix(after, "\n")
	if ended && !ends {
		before += "\n(final newline)"
	} else if ends && !ended {
		after += "\n(final newline)"
	}
	old, updated := strings.Split(before, "\n"), strings.Split(after, "\n")
	var lines []line
	for _, hunk := range difflib.NewMatcher(old, updated).GetGroupedOpCodes(contextLines) {
		if first := hunk[0].J1; first > 0 {
			lines = append(lines, line{' ', fmt.Sprintf("  … line %d", first+1)})
		}
		for _, op := range hunk {
			if op.Tag == 'e' {
				lines = appendIndented(lines, ' ', old[op.I1:op.I2])
				continue
			}
			lines = appendIndented(lines, '-', old[op.I1:op.I2])
			lines = appendIndented(lines, '+', updated[op.J1:op.J2])
		}
	}
	return lines
}

func appendIndented(lines []line, sign byte, texts []string) []line {
	for _, text := range texts {
		lines = append(lines, line{sign, "  " + text})
	}
	return lines
}

func isBlock(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(strings.TrimSuffix(value, "\n"), "\n")
	case map[string]any, []any:
		return len(inline(value)) > inlineWidth
	}
	return false
}

// inline prints a value on one line. A string is quoted if it could be mistaken for another type.
func inline(value any) string {
	if text, ok := value.(string); ok {
		if isName(text, "-_./:@=*") && !json.Valid([]byte(text)) {
			return text
		}
		return strconv.Quote(text)
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // decoded JSON always marshals
	return strings.TrimSuffix(encoded.String(), "\n")
}

// printable escapes control characters, so that a chart's text cannot control the terminal.
func printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\t' {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
