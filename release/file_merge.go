package release

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
)

// listedRelease is a release with all the parts that it is merged from.
type listedRelease struct {
	defaults []text.Partial[releaseEntry]
	own      text.Partial[releaseEntry]
}

func (l listedRelease) parts() []text.Partial[releaseEntry] {
	return append(slices.Clone(l.defaults), l.own)
}

// mergeReleases returns the releases of each environment.
func (f *File) mergeReleases(listed []listedRelease) (map[string][]Spec, error) {
	environments := f.EnvironmentNames()
	for _, release := range listed {
		for _, part := range release.parts() {
			if err := checkEnvironments(part, environments); err != nil {
				return nil, err
			}
		}
	}
	if len(environments) == 0 {
		environments = []string{""}
	}

	releasesIn := map[string][]Spec{}
	for _, environment := range environments {
		var present, absent []Spec
		for _, release := range listed {
			spec := release.specFor(environment)
			spec.Topology, spec.Helm = cmp.Or(spec.Topology, f.Topology), cmp.Or(spec.Helm, f.Helm)
			if !release.isIn(environment) {
				absent = append(absent, spec)
				continue
			}
			if err := spec.Validate(); err != nil {
				return nil, release.own.Locate(inEnvironment(environment, err))
			}
			present = append(present, spec)
		}
		// A release that an environment does without is not needed there.
		presentNames, absentNames := indexByName(present), indexByName(absent)
		for i := range present {
			present[i].Needs = slices.DeleteFunc(present[i].Needs, func(need string) bool {
				return len(presentNames[need]) == 0 && len(absentNames[need]) > 0
			})
		}
		if err := checkReleases(present); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Path(), inEnvironment(environment, err))
		}
		releasesIn[environment] = present
	}
	return releasesIn, nil
}

func inEnvironment(name string, err error) error {
	if name == "" {
		return err
	}
	return fmt.Errorf("in environment %s: %w", name, err)
}

// checkEnvironments finds a misspelt environment, which would otherwise switch a release off or lose its settings.
func checkEnvironments(part text.Partial[releaseEntry], known []string) error {
	unknown := func(key, name string) error {
		advice := "the file has none"
		if len(known) > 0 {
			advice = text.Suggest(name, known)
		}
		return part.Locate(&text.KeyError{Key: key, Err: fmt.Errorf("%s: there is no environment %q; %s", key, name, advice)})
	}
	for _, name := range part.Value.Only {
		if !slices.Contains(known, name) {
			return unknown("only", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(part.Value.Environments)) {
		switch own := part.Value.Environments[name]; {
		case !slices.Contains(known, name):
			return unknown("environments", name)
		case own.Has("name"):
			return own.Locate(&text.KeyError{Key: "name", Err: errors.New("a release has one name in all environments; list a second release, with only")})
		}
	}
	return nil
}

// isIn goes by the innermost list, so that an empty one switches a release off everywhere.
func (l listedRelease) isIn(environment string) bool {
	for _, part := range slices.Backward(l.parts()) {
		if part.Has("only") {
			return slices.Contains(part.Value.Only, environment)
		}
	}
	return true
}

// specFor merges the parts from the outermost defaults inwards, each with what it says of the environment.
func (l listedRelease) specFor(environment string) Spec {
	var spec Spec
	var chartDir baseDir
	merge := func(part text.Partial[Spec]) {
		if part.Has("chart") {
			chartDir = baseDir(filepath.Dir(part.Filename()))
		}
		if isChartLocation(part.Value.Chart) { // The repository of an outer part is for charts that go by a name.
			spec.Repo = ""
		}
		spec = spec.With(part.Value, part.Has)
	}
	mergeEntry := func(part text.Partial[releaseEntry]) {
		merge(text.Partial[Spec]{Value: part.Value.Spec, Origin: part.Origin})
		merge(part.Value.Environments[environment])
	}

	for _, defaults := range l.defaults {
		mergeEntry(defaults)
	}
	// What all releases need is no need of that very release.
	own := l.own.Value
	spec.Needs = slices.DeleteFunc(spec.Needs, func(need string) bool {
		return need == own.Name || need == cmp.Or(own.Namespace, spec.Namespace)+"/"+own.Name
	})
	mergeEntry(l.own)

	// Only now is it known whether the chart is a name in a repository.
	if spec.Repo == "" {
		spec.Chart = chartDir.resolveChart(spec.Chart)
	}
	return spec
}

// With returns s with the keys of over for which given is true. Lists add, labels merge, and the rest replaces. The
// key of a field that files do not have is its name.
func (s Spec) With(over Spec, given func(key string) bool) Spec {
	merged := reflect.ValueOf(&s).Elem()
	for field, value := range reflect.ValueOf(over).Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "-" {
			key = field.Name
		}
		switch target := merged.FieldByIndex(field.Index); {
		case value.Kind() == reflect.Slice && value.Len() > 0:
			// With no spare capacity the append copies, and s shares nothing that it changes.
			target.Set(reflect.AppendSlice(target.Slice3(0, target.Len(), target.Len()), value))
		case value.Kind() != reflect.Slice && value.Kind() != reflect.Map && given(key):
			target.Set(value)
		}
	}
	if len(over.Labels) > 0 {
		labels := map[string]string{}
		maps.Copy(labels, s.Labels)
		maps.Copy(labels, over.Labels)
		s.Labels = labels
	}
	return s
}
