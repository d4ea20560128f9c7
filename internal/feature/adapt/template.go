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

// printTemplate prints the choices as nested YAML. No key is inside a conditional, because a map that came out empty
// would be null, and would remove the chart's defaults.
func printTemplate(prepared *release.Prepared, choices []choice) string {
	var lines []line
	for _, c := range choices {
		comment := c.comment
		for _, s := range c.settings {
			lines = append(lines, line{s, comment})
			comment = ""
		}
	}
	if len(lines) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(escapeTemplate(yamlComment(fmt.Sprintf("Makes chart %s %s follow the topology. Written by topoform adapt, and yours to edit.",
		prepared.Chart.Name(), prepared.Chart.Version()))) + "\n")
	printLines(&text, lines, 0, prepared.Spec.Name)
	return text.String()
}

// printLines prints lines whose keys share their first depth names. It groups them by the next name, in order of first
// appearance.
func printLines(text *strings.Builder, lines []line, depth int, releaseName string) {
	indent := strings.Repeat("  ", depth)
	for len(lines) > 0 {
		first := lines[0]
		isOther := func(l line) bool { return l.key[depth] != first.key[depth] }
		name := indent + escapeTemplate(flowYAML(first.key[depth])) + ":"
		if len(first.key) > depth+1 {
			fmt.Fprintln(text, name)
			printLines(text, slices.DeleteFunc(slices.Clone(lines), isOther), depth+1, releaseName)
		} else {
			if first.comment != "" {
				fmt.Fprintln(text, indent+escapeTemplate(yamlComment(first.comment)))
			}
			fmt.Fprintln(text, name+first.expression(indent, releaseName))
		}
		lines = slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return !isOther(l) })
	}
}

// expression returns the text after the key's colon.
func (s setting) expression(indent, releaseName string) string {
	onSingleNode, otherwise := escapeTemplate(flowYAML(s.onSingleNode)), escapeTemplate(flowYAML(s.otherwise))
	pool := ".Topology." + string(s.pool)
	switch list, isList := s.onSingleNode.([]any); {
	case s.traffic:
		return " {{ quote .Topology.trafficDistribution }}"
	case onSingleNode == "1" && otherwise == "2":
		return " {{ " + pool + ".replicas }}"
	case onSingleNode == "false" && otherwise == "true":
		return " {{ " + pool + ".pdb }}"
	case onSingleNode != otherwise:
		return fmt.Sprintf(" {{ if %s.pdb }}%s{{ else }}%s{{ end }}", pool, otherwise, onSingleNode)
	case isList && len(list) == 1:
		return listItemYAML(list[0], indent+"  ", releaseName)
	}
	return " " + onSingleNode
}

// listItemYAML prints a map as the only item of a list, with a line for each key. If a label holds the release's name,
// it is replaced with .Release.Name.
func listItemYAML(value any, indent, releaseName string) string {
	fields, _ := value.(map[string]any)
	var text string
	bullet := "- "
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text += "\n" + indent + bullet + name + ": " + escapeTemplate(flowYAML(fields[name]))
		bullet = "  "
	}
	label := regexp.MustCompile(`((?:/instance|[{ ]release): )` + regexp.QuoteMeta(flowYAML(releaseName)) + `([,}])`)
	return label.ReplaceAllString(text, "${1}{{ quote .Release.Name }}${2}")
}

var plainText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][\w./-]*$`) })

// flowYAML prints a value as YAML on one line.
func flowYAML(value any) string {
	var items []string
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			items = append(items, flowYAML(name)+": "+flowYAML(value[name]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		for _, item := range value {
			items = append(items, flowYAML(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		var read any
		// Words such as "no" need quotes.
		if plainText().MatchString(value) && yaml.Unmarshal([]byte(value), &read) == nil && read == value {
			return value
		}
	}
	encoded, _ := marshalYAMLSafeJSON(value) // A value that was decoded from YAML always marshals.
	return string(encoded)
}

// marshalYAMLSafeJSON returns JSON that has the same meaning when it is read as YAML. YAML rejects some characters that
// JSON leaves unescaped, and treats U+0085 as a line break.
func marshalYAMLSafeJSON(value any) ([]byte, error) {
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

// escapeTemplate keeps a chart's text from being run as a template.
func escapeTemplate(text string) string { return strings.ReplaceAll(text, "{{", `{{ "{{" }}`) }

// yamlComment returns text as a comment on one line, so that a chart's text cannot escape from it.
func yamlComment(text string) string { return "# " + strings.Join(strings.Fields(text), " ") }
