package manifest

import (
	"fmt"
	"slices"
	"strings"
)

// Target picks objects as Kind/name. The kind matches in any letter case, and * stands for any text.
type Target string

// Validate reports whether t has the form Kind/name.
func (t Target) Validate() error {
	if kind, name, _ := strings.Cut(string(t), "/"); kind == "" || name == "" {
		return fmt.Errorf("target %q must be Kind/name, such as Deployment/api or Secret/db-*", string(t))
	}
	return nil
}

// Matches reports whether t picks the object.
func (t Target) Matches(id ID) bool {
	kind, name, _ := strings.Cut(string(t), "/")
	return glob(strings.ToLower(kind), strings.ToLower(id.Kind)) && glob(name, id.Name)
}

// Targets picks the objects that any of its members picks.
type Targets []Target

// Matches reports whether any target picks the object.
func (ts Targets) Matches(id ID) bool {
	return slices.ContainsFunc(ts, func(t Target) bool { return t.Matches(id) })
}

// glob knows only *. Unlike path.Match it has no other syntax that an RBAC name could trip over.
func glob(pattern, text string) bool {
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
