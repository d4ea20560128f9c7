package matrix

import (
	"slices"

	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// task is one release in one environment.
type task struct {
	spec *release.Spec
	// environment is an index into [Matrix.Environments].
	environment int
	// position orders all tasks by environment, and then as the release file does.
	position   int
	isSelected bool
	charts     *Charts

	// dependencies are the tasks of the releases that this one needs directly.
	dependencies  []*task
	hasDependents bool
	// stage is 0 for a task without dependencies, and otherwise one more than the highest stage among them.
	stage int

	succeeded bool
}

// batch holds the tasks of one release that are in the same stage. Usually that is all of its tasks, but a release can
// have different dependencies in different environments.
type batch []*task

// plan returns the batches of each stage. The batches of one stage do not depend on each other.
func (m Matrix) plan() [][]batch {
	var tasks []*task
	for i, environment := range m.Environments {
		tasks = append(tasks, environment.tasks(i)...)
	}

	var stages [][]batch
	chartsBySource := map[render.Source]*Charts{}
	for position, t := range tasks {
		t.position = position
		t.charts = m.Charts
		if t.charts == nil {
			source := t.spec.Source()
			if chartsBySource[source] == nil {
				chartsBySource[source] = &Charts{}
			}
			t.charts = chartsBySource[source]
		}

		for len(stages) <= t.stage {
			stages = append(stages, nil)
		}
		i := slices.IndexFunc(stages[t.stage], func(b batch) bool { return idOf(*b[0].spec) == idOf(*t.spec) })
		if i < 0 {
			stages[t.stage] = append(stages[t.stage], batch{t})
		} else {
			stages[t.stage][i] = append(stages[t.stage][i], t)
		}
	}
	return stages
}

// tasks returns a task for each selected release and for each of their dependencies.
func (e Environment) tasks(environment int) []*task {
	byRelease := map[releaseID]*task{}
	var add func(release.Spec) *task
	add = func(spec release.Spec) *task {
		if t := byRelease[idOf(spec)]; t != nil {
			return t
		}
		t := &task{spec: &e.All[slices.IndexFunc(e.All, spec.Is)], environment: environment}
		byRelease[idOf(spec)] = t
		for _, needed := range spec.Needed(e.All) {
			dependency := add(needed)
			dependency.hasDependents = true
			t.dependencies = append(t.dependencies, dependency)
			t.stage = max(t.stage, dependency.stage+1)
		}
		return t
	}
	for _, spec := range e.Selected {
		add(spec).isSelected = true
	}

	var tasks []*task
	for _, spec := range e.All {
		if t := byRelease[idOf(spec)]; t != nil {
			tasks = append(tasks, t)
		}
	}
	return tasks
}
