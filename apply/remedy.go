package apply

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/kinds"
)

// A remedy looks at the apiserver's answer to a write, and reports whether it has changed the step so
// that the write is worth sending again. Each change leaves less to change, so this ends.
type remedy func(p *planner, s *step, answer []byte, err error) bool

// remedies let a chart apply that Helm installs.
var remedies = []remedy{
	retryWithoutTrafficDistribution,
	retryWithoutUnknownFields,
	retryWithoutNulls,
	retryAsOverwrite,
}

// listKey matches what picks an item in a path, as in .containers[name="app"].image.
var listKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[(?:"(?:\\.|[^"\\])*"|[^\]"])*\]`)
})

// retryWithoutUnknownFields drops the fields that the schema lacks: on a first install or an adoption,
// and from then on those same fields. In an upgrade a new one is most likely a typo: a dry run
// drops it only to find the next, since the apiserver names one at a time.
func retryWithoutUnknownFields(p *planner, s *step, _ []byte, err error) bool {
	if !malformed(err) || p.schemaMayBeStale(s) {
		return false
	}
	_, details, _ := strings.Cut(err.Error(), "): ")
	dropped := false
	for line := range strings.Lines(details) {
		exact, unknown := strings.CutSuffix(strings.TrimSpace(line), undeclared)
		path := listKey().ReplaceAllString(exact, "")
		tolerated := s.lenient || slices.Contains(s.was.Dropped, path)
		if !unknown || !tolerated && !s.trial || !dropField(s.edit().Object, path, false) {
			continue
		}
		if dropped = true; tolerated {
			s.next.Dropped = append(s.next.Dropped, path)
			s.warn("dropped the unknown field %s, from %s", path[1:], s.Source)
		} else {
			s.typos = append(s.typos, exact+": unknown field")
		}
	}
	slices.Sort(s.next.Dropped)
	return dropped
}

// dropField removes a field from every item of the lists on its path, or only where it is null.
func dropField(node any, path string, onlyNull bool) (dropped bool) {
	for _, item := range asList(node) {
		dropped = dropField(item, path, onlyNull) || dropped
	}
	for key, value := range asMap(node) {
		if rest, found := strings.CutPrefix(path, "."+key); found && rest == "" && (value == nil || !onlyNull) {
			delete(asMap(node), key)
			dropped = true
		} else if found {
			dropped = dropField(value, rest, onlyNull) || dropped
		}
	}
	return dropped
}

// retryWithoutNulls drops a custom resource's nulls where its schema takes none. The apiserver does that
// for Helm's create, but not for an apply.
func retryWithoutNulls(_ *planner, s *step, _ []byte, err error) bool {
	if !apierrors.IsInvalid(err) || kinds.BuiltIn(s.GroupKind()) {
		return false
	}
	dropped := false
	for _, cause := range causes(err) {
		if cause.Type == metav1.CauseTypeTypeInvalid && strings.Contains(cause.Message, `Invalid value: "null"`) {
			dropped = dropField(s.edit().Object, "."+listKey().ReplaceAllString(cause.Field, ""), true) || dropped
		}
	}
	return dropped
}

// retryAsOverwrite falls back to a plain create or patch for an object that only server-side apply
// refuses, such as a container with two names for one port. A real mistake is refused there too.
func retryAsOverwrite(_ *planner, s *step, _ []byte, err error) bool {
	if s.overwrite || !malformed(err) || says(err, undeclared) {
		return false
	}
	s.overwrite = true
	return true
}
