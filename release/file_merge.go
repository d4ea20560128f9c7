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

// listedRelease is a release's entry together with the defaults that it inherits, the outermost first.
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
		specs, err := f.mergeEnvironment(listed, environment)
		if err != nil {
			return nil, err
		}
		releasesIn[environment] = specs
	}
	return releasesIn, nil
}

// mergeEnvironment returns the releases of one environment, merged and validated.
func (f *File) mergeEnvironment(listed []listedRelease, environment string) ([]Spec, error) {
	var present, absent []Spec
	for _, release := range listed {
		spec := release.specFor(environment)
		spec.Topology = cmp.Or(spec.Topology, f.Topology)
		spec.Helm = cmp.Or(spec.Helm, f.Helm)
		if !release.isIn(environment) {
			absent = append(absent, spec)
			continue
		}
		if err := spec.Validate(); err != nil {
			return nil, release.own.Locate(inEnvironment(environment, err))
		}
		present = append(present, spec)
	}
	// Drop the dependencies on releases that are switched off in this environment.
	presentNames, absentNames := indexByName(present), indexByName(absent)
	for i := range present {
		present[i].Needs = slices.DeleteFunc(present[i].Needs, func(need string) bool {
			return len(presentNames[need]) == 0 && len(absentNames[need]) > 0
		})
	}
	if err := checkReleases(present); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path(), inEnvironment(environment, err))
	}
	return present, nil
}

// inEnvironment adds the name of the environment to err, if the file has environments.
func inEnvironment(name string, err error) error {
	if name == "" {
		return err
	}
	return fmt.Errorf("in environment %s: %w", name, err)
}

// checkEnvironments refuses an unknown environment. A typo would otherwise switch a release off, or lose its settings.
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

// isIn reports whether the release is in an environment. The innermost `only` list decides, so an empty list switches
// the release off everywhere.
func (l listedRelease) isIn(environment string) bool {
	for _, part := range slices.Backward(l.parts()) {
		if part.Has("only") {
			return slices.Contains(part.Value.Only, environment)
		}
	}
	return true
}

// specFor merges the parts, starting with the outermost defaults. Each part is followed by its overrides for the
// environment.
func (l listedRelease) specFor(environment string) Spec {
	var spec Spec
	var chartDir baseDir
	merge := func(part text.Partial[Spec]) {
		if part.Has("chart") {
			chartDir = baseDir(filepath.Dir(part.Filename()))
		}
		if isChartLocation(part.Value.Chart) { // An inherited repository applies only to a chart that is given by name.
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
	// If the defaults make every release depend on this one, it does not depend on itself.
	own := l.own.Value
	spec.Needs = slices.DeleteFunc(spec.Needs, func(need string) bool {
		return need == own.Name || need == cmp.Or(own.Namespace, spec.Namespace)+"/"+own.Name
	})
	mergeEntry(l.own)

	// The chart's path is resolved last, because any part may set a repository, which makes the chart a name.
	if spec.Repo == "" {
		spec.Chart = chartDir.resolveChart(spec.Chart)
	}
	return spec
}

// With returns s merged with over. Lists are appended, and labels are merged. Any other field is replaced if given
// returns true for its key in a release file, or for its Go name if it has no such key.
func (s Spec) With(over Spec, given func(key string) bool) Spec {
	merged := reflect.ValueOf(&s).Elem()
	for field, value := range reflect.ValueOf(over).Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "-" {
			key = field.Name
		}
		switch target := merged.FieldByIndex(field.Index); {
		case value.Kind() == reflect.Slice && value.Len() > 0:
			// Clip the capacity, so that the append copies and does not write to an array that s shares.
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
