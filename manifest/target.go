package manifest

import (
	"fmt"
	"slices"
	"strings"
)

// Target selects objects by Kind/name. The kind is case-insensitive, and * stands for any text.
type Target string

// Validate returns an error unless t has the form Kind/name.
func (t Target) Validate() error {
	if kind, name, _ := strings.Cut(string(t), "/"); kind == "" || name == "" {
		return fmt.Errorf("target %q must be Kind/name, such as Deployment/api or Secret/db-*", string(t))
	}
	return nil
}

// Matches reports whether t selects the object.
func (t Target) Matches(id ID) bool {
	kind, name, _ := strings.Cut(string(t), "/")
	return matchGlob(strings.ToLower(kind), strings.ToLower(id.Kind)) && matchGlob(name, id.Name)
}

// Targets selects the objects that any of its elements selects.
type Targets []Target

// Matches reports whether any target selects the object.
func (ts Targets) Matches(id ID) bool {
	return slices.ContainsFunc(ts, func(t Target) bool { return t.Matches(id) })
}

// matchGlob supports only *. path.Match would treat other characters that RBAC names may contain as special.
func matchGlob(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == text
	}
	rest, found := strings.CutPrefix(text, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if !found {
			break
		}
		_, rest, found = strings.Cut(rest, part)
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}
