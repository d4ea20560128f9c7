package values

import (
	"encoding/json"
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/topoform/topoform/render/internal/helm"
)

// Assignments are the arguments of Helm's --set flags.
type Assignments struct {
	Set, SetString, SetJSON, SetFile, SetLiteral []string
}

// assign applies the assignments in Helm's order.
func (u *User) assign(values map[string]any, version helm.Version) error {
	const commas = `write key=value, with \, for a comma in the value, or use --set-literal`
	fromFile := func(assignment string, into map[string]any) error {
		return strvals.ParseIntoFile(assignment, into, func(name []rune) (any, error) { return string(u.setFiles[string(name)].text), nil })
	}
	fromJSON := strvals.ParseJSON
	if version == helm.V4 {
		fromJSON = assignJSONOrObject
	}
	for _, flag := range []struct {
		name        string
		assignments []string
		parse       func(string, map[string]any) error
		advice      string
	}{
		{"--set-json", u.assignments.SetJSON, fromJSON, "write key=JSON"},
		{"--set", u.assignments.Set, strvals.ParseInto, commas},
		{"--set-string", u.assignments.SetString, strvals.ParseIntoString, commas},
		{"--set-file", u.assignments.SetFile, fromFile, "write key=path"},
		{"--set-literal", u.assignments.SetLiteral, strvals.ParseLiteralInto, "write key=value"},
	} {
		for _, assignment := range flag.assignments {
			// The parser's own errors quote parts of the value.
			if flag.parse(assignment, values) != nil {
				key, _, found := strings.Cut(assignment, "=")
				if !found || strings.ContainsAny(key, `{"`) {
					key = "argument"
				}
				return fmt.Errorf("%s %s: cannot be read, or does not fit the values before it; %s", flag.name, key, flag.advice)
			}
		}
	}
	return nil
}

func assignJSONOrObject(assignment string, into map[string]any) error {
	if !strings.HasPrefix(strings.TrimSpace(assignment), "{") {
		return strvals.ParseJSON(assignment, into)
	}
	var object map[string]any
	err := json.Unmarshal([]byte(assignment), &object)
	Overlay(into, object)
	return err
}
