package release

import (
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
)

// Needed returns the direct dependencies of s that are among specs.
func (s Spec) Needed(specs []Spec) []Spec {
	if len(s.Needs) == 0 {
		return nil
	}
	return specsAt(specs, indexByName(specs).dependenciesOf(&s))
}

// IsNeeded reports whether s is a direct dependency of one of specs.
func (s Spec) IsNeeded(specs []Spec) bool {
	for i := range specs {
		// Only a release that names s can depend on it, but a plain name may mean a namesake in another namespace.
		if slices.ContainsFunc(specs[i].Needs, s.matchesName) && slices.ContainsFunc(specs[i].Needed(specs), s.Is) {
			return true
		}
	}
	return false
}

// WithNeeds returns the releases of all that are selected or that a selected release depends on, directly or not, in the
// order of all.
func WithNeeds(selected, all []Spec) []Spec {
	if len(selected) == 0 {
		return nil
	}
	graph := newDependencyGraph(all)
	var roots []int
	for i := range selected {
		roots = slices.Concat(roots, graph.names[selected[i].qualifiedName()], graph.names.dependenciesOf(&selected[i]))
	}
	return specsAt(all, slices.Sorted(slices.Values(graph.reachableFrom(roots))))
}

// Ordered returns specs in their own order, except that each release comes after its dependencies.
func Ordered(specs []Spec) []Spec {
	all := make([]int, len(specs))
	for i := range all {
		all[i] = i
	}
	return specsAt(specs, newDependencyGraph(specs).reachableFrom(all))
}

func specsAt(specs []Spec, indexes []int) []Spec {
	var selected []Spec
	for _, i := range indexes {
		selected = append(selected, specs[i])
	}
	return selected
}

func (s Spec) qualifiedName() string { return s.Namespace + "/" + s.Name }

// matchesName reports whether name is the release's NAME or NAMESPACE/NAME.
func (s Spec) matchesName(name string) bool {
	namespace, own, qualified := strings.Cut(name, "/")
	return name == s.Name || qualified && namespace == s.Namespace && own == s.Name
}

// nameIndex maps each NAME and NAMESPACE/NAME to the indexes of the releases that it matches.
type nameIndex map[string][]int

func indexByName(specs []Spec) nameIndex {
	index := make(nameIndex, 2*len(specs))
	for i := range specs {
		for _, name := range []string{specs[i].Name, specs[i].qualifiedName()} {
			index[name] = append(index[name], i)
		}
	}
	return index
}

// resolve returns the releases that an entry of a release's needs means. A plain name means the release in the same
// namespace, if there is one.
func (n nameIndex) resolve(from *Spec, need string) []int {
	if local := n[from.Namespace+"/"+need]; len(local) > 0 {
		return local
	}
	return n[need]
}

func (n nameIndex) dependenciesOf(spec *Spec) []int {
	var dependencies []int
	for _, need := range spec.Needs {
		dependencies = append(dependencies, n.resolve(spec, need)...)
	}
	return dependencies
}

// checkUnique returns an error unless exactly one of specs matches name.
func checkUnique(specs []Spec, name string) error {
	switch found := indexByName(specs)[name]; len(found) {
	case 1:
		return nil
	case 0:
		names := make([]string, len(specs))
		for i, spec := range specs {
			names[i] = spec.Name
		}
		return fmt.Errorf("there is no release %q; %s", name, text.Suggest(name, slices.Compact(slices.Sorted(slices.Values(names)))))
	default:
		return fmt.Errorf("several namespaces have a release %s; write one as %s/%[1]s", name, specs[found[0]].Namespace)
	}
}

// dependencyGraph identifies releases by their indexes in specs.
type dependencyGraph struct {
	specs []Spec
	names nameIndex
	// dependencies[i] lists the direct dependencies of specs[i].
	dependencies [][]int
}

func newDependencyGraph(specs []Spec) dependencyGraph {
	g := dependencyGraph{specs: specs, names: indexByName(specs), dependencies: make([][]int, len(specs))}
	for i := range specs {
		g.dependencies[i] = g.names.dependenciesOf(&specs[i])
	}
	return g
}

// dependents lists, for each release, the releases that depend on it directly.
func (g dependencyGraph) dependents() [][]int {
	dependents := make([][]int, len(g.specs))
	for i, dependencies := range g.dependencies {
		for _, dependency := range dependencies {
			dependents[dependency] = append(dependents[dependency], i)
		}
	}
	return dependents
}

// reachableFrom returns the roots and all that they depend on, each release once and after its dependencies.
func (g dependencyGraph) reachableFrom(roots []int) []int {
	var reached []int
	visited := make([]bool, len(g.specs))
	var visit func(releases []int)
	visit = func(releases []int) {
		for _, i := range releases {
			if !visited[i] {
				visited[i] = true
				visit(g.dependencies[i])
				reached = append(reached, i)
			}
		}
	}
	visit(roots)
	return reached
}

// checkCycles returns an error that names the first cycle of dependencies, if there is one.
func (g dependencyGraph) checkCycles() error {
	checked := make([]bool, len(g.specs))
	var visit func(path []int, next int) error
	visit = func(path []int, next int) error {
		if checked[next] {
			return nil
		}
		if start := slices.Index(path, next); start >= 0 {
			var names []string
			for _, i := range slices.Concat(path[start:], []int{next}) {
				names = append(names, g.specs[i].Name)
			}
			return fmt.Errorf("releases need each other: %s; remove one of these needs", strings.Join(names, " needs "))
		}
		for _, dependency := range g.dependencies[next] {
			if err := visit(append(path, next), dependency); err != nil {
				return err
			}
		}
		checked[next] = true
		return nil
	}
	for i := range g.specs {
		if err := visit(nil, i); err != nil {
			return err
		}
	}
	return nil
}

// checkReleases finds the mistakes that involve several releases of one environment: duplicates, unknown or ambiguous
// dependencies, and cycles.
func checkReleases(specs []Spec) error {
	graph := newDependencyGraph(specs)
	for _, spec := range specs {
		if len(graph.names[spec.qualifiedName()]) > 1 {
			return fmt.Errorf("release %s is listed twice in one namespace; rename or remove one", spec.Name)
		}
		for _, need := range spec.Needs {
			if len(graph.names[spec.Namespace+"/"+need]) == 0 && len(graph.names[need]) != 1 {
				return fmt.Errorf("the needs of %s: %w", spec.Name, checkUnique(specs, need))
			}
		}
	}
	return graph.checkCycles()
}
