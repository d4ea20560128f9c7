package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/manifest"
)

// Ignore leaves fields to others once the object exists.
type Ignore struct {
	Target manifest.Target `json:"target"`
	// Paths are JSON pointers, in which * stands for every item of a list or key of a map.
	Paths []string `json:"paths"`
}

// Validate reports a target or a path that is not well formed.
func (i Ignore) Validate() error {
	errs := []error{i.Target.Validate()}
	for _, path := range i.Paths {
		if !strings.HasPrefix(path, "/") {
			errs = append(errs, fmt.Errorf("the path %q must be a JSON pointer, such as /spec/replicas", path))
		}
	}
	return errors.Join(errs...)
}

// withoutIgnored removes the fields that the pointers cover. A field set knows no list indexes, so a
// pointer with one covers nothing here: a change to that field costs a closer look, and no write.
func withoutIgnored(set *fieldpath.Set, pointers []string) *fieldpath.Set {
	for _, pointer := range pointers {
		var parts []any
		for _, segment := range manifest.Segments(pointer) {
			if segment == "*" {
				parts = append(parts, fieldpath.MatchAnyPathElement())
			} else {
				parts = append(parts, segment)
			}
		}
		set = set.Difference(set.FilterIncludeMatches(fieldpath.MakePrefixMatcherOrDie(parts...)))
	}
	return set
}

// leaveIgnoredFields takes the ignored fields out of what is sent, and gives up those that we own, which
// the apiserver would otherwise remove.
func leaveIgnoredFields(_ context.Context, p *planner, s *step) error {
	if len(s.next.Ignored) == 0 {
		return nil
	}
	everyone := allFields(s.live.GetManagedFields())
	ours := s.handover.fields(s.live, p.manager())
	for _, pointer := range s.next.Ignored {
		if pointer == replicasPointer && s.restarts {
			continue
		}
		leave(s.edit().Object, s.live.Object, claim{below: everyone}, manifest.Segments(pointer), nil, func(path fieldpath.Path) {
			given := ours.Difference(ours.RecursiveDifference(fieldpath.NewSet(path)))
			s.handover.give = s.handover.give.Union(given)
		})
	}
	return nil
}

// leave follows a pointer through want and live together, and removes from want what it points at. Part
// of an atomic value cannot be left out, so there the live value is sent back.
func leave(want, live any, owned claim, pointer []string, path fieldpath.Path, left func(fieldpath.Path)) {
	segment, rest := pointer[0], pointer[1:]
	for i, current := range asList(live) {
		if segment != "*" && segment != strconv.Itoa(i) {
			continue
		}
		element, keyed := owned.elementFor(current)
		j := i
		if keyed {
			j = slices.IndexFunc(asList(want), func(item any) bool { return identifies(element, item) })
		}
		switch {
		case j < 0 || j >= len(asList(want)):
		case len(rest) == 0:
			asList(want)[j] = runtime.DeepCopyJSONValue(current)
		case keyed:
			leave(asList(want)[j], current, owned.at(element), rest, append(path.Copy(), element), left)
		default:
			leave(asList(want)[j], current, claim{member: true}, rest, nil, left)
		}
	}

	keys := sets.KeySet(asMap(live)).Union(sets.KeySet(asMap(want)))
	for key := range keys {
		if segment != "*" && segment != key {
			continue
		}
		current, below := asMap(live)[key], append(path.Copy(), fieldpath.PathElement{FieldName: &key})
		switch {
		case len(rest) > 0 && owned.whole():
			leave(asMap(want)[key], current, owned, rest, nil, left)
		case len(rest) > 0:
			leave(asMap(want)[key], current, owned.field(key), rest, below, left)
		case !owned.whole():
			delete(asMap(want), key)
			left(below)
		case current == nil:
			delete(asMap(want), key)
		case asMap(want) != nil:
			asMap(want)[key] = runtime.DeepCopyJSONValue(current)
		}
	}
}
