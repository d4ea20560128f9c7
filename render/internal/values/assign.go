package values

import (
	"encoding/json"
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/render/internal/helm"
)

// Assignments are the arguments of Helm's --set flags.
type Assignments struct {
	Set, SetString, SetJSON, SetFile, SetLiteral []string
}

// assignment is one argument of a --set flag.
type assignment struct {
	flag, text string
	parse      func(string, map[string]any) error
	advice     string
	// splitsAtCommas is set if a comma ends even a value that is meant as text.
	splitsAtCommas bool
}

func (a assignment) assign(values map[string]any) error {
	// The parser's error is dropped, because it quotes parts of the value.
	if a.parse(a.text, values) == nil {
		return nil
	}
	key, _, found := strings.Cut(a.text, "=")
	if !found || strings.ContainsAny(key, `{"`) {
		key = "argument"
	}
	return fmt.Errorf("%s %s: cannot be read, or does not fit the values before it; %s", a.flag, key, a.advice)
}

// upToCredential returns the values that the argument gives up to the first comma that follows a credential. A key
// after that comma may be the rest of the credential, as in password=a,b=c. It returns nil if there is no such comma.
func (a assignment) upToCredential() map[string]any {
	for i, character := range a.text {
		values := map[string]any{}
		if character == ',' && a.splitsAtCommas && a.parse(a.text[:i], values) == nil && len(mask.Credentials(values)) > 0 {
			return values
		}
	}
	return nil
}

// assignmentsInOrder lists the assignments in the order in which Helm applies them.
func (u *User) assignmentsInOrder(version helm.Version) (all []assignment) {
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
		for _, text := range flag.assignments {
			all = append(all, assignment{flag.name, text, flag.parse, flag.advice, flag.advice == commas})
		}
	}
	return all
}

// assignJSONOrObject also accepts a whole JSON object in place of key=JSON, as Helm 4 does.
func assignJSONOrObject(assignment string, into map[string]any) error {
	if !strings.HasPrefix(strings.TrimSpace(assignment), "{") {
		return strvals.ParseJSON(assignment, into)
	}
	var object map[string]any
	err := json.Unmarshal([]byte(assignment), &object)
	Overlay(into, object)
	return err
}
