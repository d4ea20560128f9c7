package release

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/topoform/topoform/internal/base/text"
)

// Labels are the labels of a release, for selectors. Every release also has the implicit labels name and namespace.
type Labels map[string]string

// Validate reports a label that no selector could match.
func (l Labels) Validate() error {
	for _, key := range slices.Sorted(maps.Keys(l)) {
		problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(l[key])...)
		if key == "name" || key == "namespace" {
			problems = []string{"every release has that label already"}
		}
		if len(problems) > 0 {
			return &text.KeyError{Key: key, Err: fmt.Errorf("label %q: %s", key, problems[0])}
		}
	}
	return nil
}

func (s Spec) allLabels() labels.Set {
	return labels.Merge(labels.Set(s.Labels), labels.Set{"name": s.Name, "namespace": s.Namespace})
}

// Selection describes some of a file's releases. The zero value selects all.
type Selection struct {
	// Names are NAME or NAMESPACE/NAME.
	Names []string
	// Selectors have kubectl's syntax, such as tier=app,name!=web. A release must match one of them, and also be among
	// Names if there are any.
	Selectors []string
	// IncludeNeeds adds the dependencies of the selected releases, direct or not.
	IncludeNeeds bool
}

// IsAll reports whether the selection includes every release of any file.
func (s Selection) IsAll() bool { return len(s.Names)+len(s.Selectors) == 0 }

// Select returns the releases of the selection, in the file's order.
func (f *File) Select(selection Selection) ([]Spec, error) {
	selected, err := selection.From([]*File{f})
	if err != nil {
		return nil, err
	}
	return selected[0], nil
}

// From selects releases from each environment of one file. A name has to exist in at least one of the environments. It is
// an error if the selectors match nothing.
func (s Selection) From(environments []*File) ([][]Spec, error) {
	selectors, err := s.parse(environments)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", environments[0].Path(), err)
	}
	selected := make([][]Spec, len(environments))
	for i, file := range environments {
		selected[i] = slices.DeleteFunc(slices.Clone(file.Releases), func(spec Spec) bool { return !s.matches(spec, selectors) })
		if s.IncludeNeeds {
			selected[i] = WithNeeds(selected[i], file.Releases)
		}
	}
	if len(s.Selectors) > 0 && len(slices.Concat(selected...)) == 0 {
		return nil, fmt.Errorf("%s: no release matches %s", environments[0].Path(), strings.Join(s.Selectors, " or "))
	}
	return selected, nil
}

func (s Selection) matches(spec Spec, selectors []labels.Selector) bool {
	isNamed := len(s.Names) == 0 || slices.ContainsFunc(s.Names, spec.matchesName)
	return isNamed && (len(selectors) == 0 || slices.ContainsFunc(selectors, func(selector labels.Selector) bool {
		return selector.Matches(spec.allLabels())
	}))
}

// parse checks the names, and returns the selectors.
func (s Selection) parse(environments []*File) ([]labels.Selector, error) {
	for _, name := range s.Names {
		if err := checkName(environments, name); err != nil {
			return nil, err
		}
	}
	keys := sets.New[string]()
	for _, spec := range environments[0].allReleases() {
		keys.Insert(slices.Collect(maps.Keys(spec.allLabels()))...)
	}
	var selectors []labels.Selector
	for _, written := range s.Selectors {
		requirements, err := labels.ParseToRequirements(written)
		if err == nil && len(requirements) == 0 {
			err = errors.New("it is empty") // Probably an unset shell variable. It would match every release.
		}
		if err != nil {
			return nil, fmt.Errorf("selector %q: %w", written, err)
		}
		for _, requirement := range requirements {
			// A misspelt key, as in teir!=db, would match every release.
			if key := requirement.Key(); !keys.Has(key) {
				return nil, fmt.Errorf("selector %q: no release has the label %q; %s", written, key, text.Suggest(key, sets.List(keys)))
			}
		}
		selectors = append(selectors, labels.NewSelector().Add(requirements...))
	}
	return selectors, nil
}

// checkName refuses a name that is in none of the environments, or that is ambiguous in one.
func checkName(environments []*File, name string) error {
	var found bool
	for _, file := range environments {
		if !hasRelease(file.Releases, name) {
			continue
		}
		if err := checkUnique(file.Releases, name); err != nil {
			return err
		}
		found = true
	}
	if found {
		return nil
	}
	everywhere := environments[0].allReleases()
	if hasRelease(everywhere, name) {
		return fmt.Errorf("release %s is not in environment %s", name, environments[0].Environment.Name)
	}
	return checkUnique(everywhere, name)
}

func hasRelease(specs []Spec, name string) bool {
	return slices.ContainsFunc(specs, func(spec Spec) bool { return spec.matchesName(name) })
}
