package adapt

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v2"

	"github.com/topoform/topoform/release"
)

// line is a setting, with the comment above it.
type line struct {
	setting
	comment string
}

// template prints the choices as nested YAML. Every key is on a line that is always printed, since a map that came
// out empty would be null, and so remove the chart's defaults.
func template(prepared *release.Prepared, choices []choice) string {
	var lines []line
	for _, c := range choices {
		comment := c.comment
		for _, s := range c.settings {
			lines, comment = append(lines, line{s, comment}), ""
		}
	}
	if len(lines) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(literal(comment(fmt.Sprintf("Makes chart %s %s follow the topology. Written by topoform adapt, and yours to edit.",
		prepared.Chart.Name(), prepared.Chart.Version()))) + "\n")
	printLines(&text, lines, 0, prepared.Spec.Name)
	return text.String()
}

// printLines prints lines whose keys begin with the same depth names, in the order in which the next first appears.
func printLines(text *strings.Builder, lines []line, depth int, releaseName string) {
	indent := strings.Repeat("  ", depth)
	for len(lines) > 0 {
		first := lines[0]
		isOther := func(l line) bool { return l.key[depth] != first.key[depth] }
		name := indent + literal(flow(first.key[depth])) + ":"
		if len(first.key) > depth+1 {
			fmt.Fprintln(text, name)
			printLines(text, slices.DeleteFunc(slices.Clone(lines), isOther), depth+1, releaseName)
		} else {
			if first.comment != "" {
				fmt.Fprintln(text, indent+literal(comment(first.comment)))
			}
			fmt.Fprintln(text, name+first.expression(indent, releaseName))
		}
		lines = slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return !isOther(l) })
	}
}

// expression is what follows the key's colon.
func (s setting) expression(indent, releaseName string) string {
	onOne, onSeveral := literal(flow(s.onOne)), literal(flow(s.onSeveral))
	pool := ".Topology." + string(s.pool)
	switch list, isList := s.onOne.([]any); {
	case s.traffic:
		return " {{ quote .Topology.trafficDistribution }}"
	case onOne == "1" && onSeveral == "2":
		return " {{ " + pool + ".replicas }}"
	case onOne == "false" && onSeveral == "true":
		return " {{ " + pool + ".pdb }}"
	case onOne != onSeveral:
		return fmt.Sprintf(" {{ if %s.pdb }}%s{{ else }}%s{{ end }}", pool, onSeveral, onOne)
	case isList && len(list) == 1:
		return item(list[0], indent+"  ", releaseName)
	}
	return " " + onOne
}

// item prints a map as a list's only item, with a line for each key. A selector's label for the release follows its name.
func item(value any, indent, releaseName string) string {
	fields, _ := value.(map[string]any)
	var text string
	bullet := "- "
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text, bullet = text+"\n"+indent+bullet+name+": "+literal(flow(fields[name])), "  "
	}
	label := regexp.MustCompile(`((?:/instance|[{ ]release): )` + regexp.QuoteMeta(flow(releaseName)) + `([,}])`)
	return label.ReplaceAllString(text, "${1}{{ quote .Release.Name }}${2}")
}

var plainText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][\w./-]*$`) })

// flow prints a value as YAML on one line.
func flow(value any) string {
	var items []string
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			items = append(items, flow(name)+": "+flow(value[name]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		for _, item := range value {
			items = append(items, flow(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		var read any
		if plainText().MatchString(value) && yaml.Unmarshal([]byte(value), &read) == nil && read == value { // Not so "no".
			return value
		}
	}
	encoded, _ := marshal(value) // It has come from YAML.
	return string(encoded)
}

// marshal returns JSON that means the same as YAML, which refuses some characters that JSON leaves bare, and takes
// U+0085 for a line break.
func marshal(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	var escaped []byte
	for _, r := range string(data) {
		if unicode.IsControl(r) || r == 0xFFFE || r == 0xFFFF {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped, err
}

// literal keeps a chart's text from being run as a template.
func literal(text string) string { return strings.ReplaceAll(text, "{{", `{{ "{{" }}`) }

// comment keeps a chart's text on its line.
func comment(text string) string { return "# " + strings.Join(strings.Fields(text), " ") }
