package check

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
)

// Line is a finding, with all the topologies on which it holds.
type Line struct {
	Rule       string   `json:"rule"`
	Object     string   `json:"object"`
	Message    string   `json:"message"`
	Fix        string   `json:"fix"`
	Blocking   bool     `json:"blocking"`
	Topologies []string `json:"topologies"`
	Namespace  string   `json:"namespace,omitempty"`
	Release    string   `json:"release,omitempty"`
	Source     string   `json:"source,omitempty"`
	// Changes are the changes of topology that cause the finding, if any. Topologies then lists their destinations.
	Changes []Change `json:"changes,omitempty"`
}

// Report gathers the findings of many releases and topologies. Its Add methods are safe for concurrent use.
type Report struct {
	mutex sync.Mutex
	// topologies holds the topologies on which each finding holds.
	topologies map[releaseFinding][]string
	// changes holds the changes of topology that cause each finding.
	changes map[releaseFinding][]Change
	// gaps holds the objects that each gap concerns. Its keys have no Object.
	gaps map[Gap]sets.Set[string]
}

type releaseFinding struct {
	Finding

	release string
}

// Add records the findings of one release on one topology.
func (r *Report) Add(release, topology string, findings []Finding) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.topologies == nil {
		r.topologies = map[releaseFinding][]string{}
	}
	for _, finding := range findings {
		r.topologies[releaseFinding{finding, release}] = append(r.topologies[releaseFinding{finding, release}], topology)
	}
}

// AddGaps records what could not be checked in one release on one topology.
func (r *Report) AddGaps(gaps []Gap) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.gaps == nil {
		r.gaps = map[Gap]sets.Set[string]{}
	}
	for _, gap := range gaps {
		kind := Gap{What: gap.What, Why: gap.Why}
		if r.gaps[kind] == nil {
			r.gaps[kind] = sets.New[string]()
		}
		if gap.Object != (manifest.ID{}) {
			r.gaps[kind].Insert(gap.Object.String())
		}
	}
}

// Gaps returns one sentence for each gap. It names the first object of each kind, and counts the others.
func (r *Report) Gaps() (sentences []string) {
	for gap, objects := range r.gaps {
		shown := slices.CompactFunc(sets.List(objects), func(a, b string) bool { return path.Dir(a) == path.Dir(b) })
		what := strings.TrimSpace(gap.What + " " + strings.Join(shown, ", "))
		if more := len(objects) - len(shown); more > 0 {
			what += fmt.Sprintf(" and %d more", more)
		}
		sentences = append(sentences, what+": "+gap.Why)
	}
	slices.Sort(sentences)
	return sentences
}

// Lines returns the findings by release, with the blocking ones first. order gives the order of the topologies.
func (r *Report) Lines(order []string) []Line {
	lines := []Line{}
	rank := func(a, b string) int { return cmp.Or(slices.Index(order, a)-slices.Index(order, b), cmp.Compare(a, b)) }
	for f, topologies := range r.topologies {
		lines = append(lines, Line{
			Rule: f.Rule, Object: f.Object.String(), Message: f.Message, Fix: f.Fix, Blocking: f.Blocking,
			Topologies: slices.Compact(slices.SortedFunc(slices.Values(topologies), rank)), Namespace: f.Object.Namespace, Release: f.release,
			Source: f.Source, Changes: groupChanges(r.changes[f], rank),
		})
	}
	slices.SortFunc(lines, func(a, b Line) int {
		return cmp.Or(cmp.Compare(a.Release, b.Release), cmp.Compare(b.level(), a.level()), cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Object, b.Object), cmp.Compare(a.Namespace, b.Namespace), rank(a.Topologies[0], b.Topologies[0]), cmp.Compare(a.Message, b.Message))
	})
	return lines
}

func (l Line) level() string {
	if l.Blocking {
		return "blocks"
	}
	return "advice"
}

// describeWhen lists the topologies, or the changes of topology, for which the finding holds.
func (l Line) describeWhen() string {
	if len(l.Changes) == 0 {
		return strings.Join(l.Topologies, ", ")
	}
	var changes []string
	for _, change := range l.Changes {
		changes = append(changes, "a change from "+strings.Join(change.From, ", ")+" to "+strings.Join(change.To, ", "))
	}
	return strings.Join(changes, "\n         ")
}

// Print writes the findings for people to read, ending in one line that sums them up.
func Print(w io.Writer, lines []Line) error {
	var out strings.Builder
	blocking := 0
	for _, l := range lines {
		where := l.Object
		if l.Namespace != "" {
			where += " in " + l.Namespace
		}
		if l.Release != "" {
			where += " (release " + l.Release + ")"
		}
		if l.Source != "" {
			where += "\n    in:  " + l.Source
		}
		fmt.Fprintf(&out, "%s: %s: %s\n    on:  %s\n    why: %s\n    fix: %s\n", l.level(), l.Rule, where, l.describeWhen(), l.Message, l.Fix)
		if l.Blocking {
			blocking++
		}
	}
	if len(lines) == 0 {
		out.WriteString("No findings.\n")
	} else {
		fmt.Fprintf(&out, "%s: %d blocking, %d advisory.\n", text.Count(len(lines), "finding"), blocking, len(lines)-blocking)
	}
	_, err := io.WriteString(w, out.String())
	return err
}
