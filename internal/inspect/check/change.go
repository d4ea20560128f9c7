package check

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/manifest"
)

// OnChange returns what an upgrade from one render of a release to another would refuse, and the data that it would
// leave behind. The rule has the same name as the effect, so that one waiver covers check, diff and golden.
func OnChange(before, after []*manifest.Object, options Options) (findings []Finding) {
	effects := effect.OnUpgrade(effect.Change{Before: before, After: after, Namespace: options.Namespace, Offline: true}, options.Consent)
	if len(effects) == 0 {
		return nil
	}
	waived := options.Waived(slices.Concat(before, after))
	for _, e := range effects {
		if !waived(e.Object, string(e.Name)) {
			findings = append(findings, Finding{
				Rule: string(e.Name), Object: e.Object, Message: e.Message, Blocking: true,
				Fix: "give the value that causes it the same setting on every topology, or pin the release's topology",
			})
		}
	}
	return findings
}

// State is one render of a release, with the topologies that produce it.
type State struct {
	Topologies []string
	Objects    []*manifest.Object
	// RenderOver renders the state again as an upgrade, in which lookup finds the installed objects.
	RenderOver func(installed []*manifest.Object) ([]*manifest.Object, error)
}

// onStateChange returns the findings that hold both with and without lookup. A chart can avoid a finding by looking up
// the installed object. A finding that appears only with lookup would come from any upgrade, and not from the topology.
func onStateChange(from, to State, options Options) []Finding {
	findings := OnChange(from.Objects, to.Objects, options)
	if len(findings) == 0 {
		return nil
	}
	upgraded, err := to.RenderOver(from.Objects)
	if err != nil { // The chart may need a field that only a live object has.
		return findings
	}
	confirmed := sets.New[manifest.ID]()
	for _, finding := range OnChange(from.Objects, upgraded, options) {
		confirmed.Insert(finding.Object)
	}
	return slices.DeleteFunc(findings, func(f Finding) bool { return !confirmed.Has(f.Object) })
}

// Change stands for every change from one of the topologies in From to one of those in To.
type Change struct {
	From []string `json:"from"`
	To   []string `json:"to"`
}

// AddChanges records the findings of each change between a release's states, in both directions. If own is not empty,
// only the changes from and to that topology count.
func (r *Report) AddChanges(release string, states []State, own string, options Options) {
	states = mergeIdenticalStates(states)
	for i, from := range states {
		for j, to := range states {
			if change, happens := changeBetween(from, to, own); happens && i != j {
				r.addChange(release, change, onStateChange(from, to, options))
			}
		}
	}
}

// mergeIdenticalStates merges the states that have the same objects, as most do.
func mergeIdenticalStates(states []State) (joined []State) {
	same := func(a, b *manifest.Object) bool { return a == b || reflect.DeepEqual(a.Object, b.Object) }
	for _, state := range states {
		if i := slices.IndexFunc(joined, func(other State) bool { return slices.EqualFunc(other.Objects, state.Objects, same) }); i >= 0 {
			joined[i].Topologies = slices.Concat(joined[i].Topologies, state.Topologies)
		} else {
			joined = append(joined, state)
		}
	}
	return joined
}

func changeBetween(from, to State, own string) (change Change, happens bool) {
	switch {
	case own == "":
		return Change{from.Topologies, to.Topologies}, true
	case slices.Contains(from.Topologies, own):
		return Change{[]string{own}, to.Topologies}, true
	}
	return Change{from.Topologies, []string{own}}, slices.Contains(to.Topologies, own)
}

func (r *Report) addChange(release string, change Change, findings []Finding) {
	for _, to := range change.To {
		r.Add(release, to, findings)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.changes == nil {
		r.changes = map[releaseFinding][]Change{}
	}
	for _, finding := range findings {
		r.changes[releaseFinding{finding, release}] = append(r.changes[releaseFinding{finding, release}], change)
	}
}

// groupChanges returns the same changes in a compact form. Each origin appears once, together with the other origins
// that have the same destinations.
func groupChanges(changes []Change, rank func(a, b string) int) (groups []Change) {
	sorted := func(names []string) []string { return slices.Compact(slices.SortedFunc(slices.Values(names), rank)) }
	var origins []string
	destinations := map[string][]string{}
	for _, change := range changes {
		for _, from := range change.From {
			origins = append(origins, from)
			destinations[from] = append(destinations[from], change.To...)
		}
	}
	for _, from := range sorted(origins) {
		to := sorted(destinations[from])
		if i := slices.IndexFunc(groups, func(group Change) bool { return slices.Equal(group.To, to) }); i >= 0 {
			groups[i].From = append(groups[i].From, from)
		} else {
			groups = append(groups, Change{[]string{from}, to})
		}
	}
	return groups
}
