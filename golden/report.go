package golden

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// Report is the outcome of a run. Its lists of files hold paths from the working directory.
type Report struct {
	Cases int `json:"cases"`
	// Effects are what the differences will do to a cluster that has what the golden files say, the gravest first.
	Effects     []Effect     `json:"effects,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	Missing     []string     `json:"missing,omitempty"`
	// Stale lists the golden files that no case has any more.
	Stale []string `json:"stale,omitempty"`
	// WithoutCRDs lists the files from before golden files had crds/, whose chart has some. They match without them.
	WithoutCRDs []string `json:"withoutCRDs,omitempty"`
	// Written and Removed are what an update did.
	Written []string `json:"written,omitempty"`
	Removed []string `json:"removed,omitempty"`

	updated bool
	failed  int
	// casesOf names each release's cases.
	casesOf map[string][]string
}

// Effect is one consequence of the differences, alike in all of Cases.
type Effect struct {
	release.Effect

	Release string   `json:"release"`
	Cases   []string `json:"cases"`
}

// Difference is how one object has changed since its golden files were written, alike in all of Cases.
type Difference struct {
	Release string   `json:"release"`
	Cases   []string `json:"cases"`
	// Action is add, change or remove.
	Action string      `json:"action"`
	Object manifest.ID `json:"object"`
	Fields []Field     `json:"fields,omitempty"`
}

type (
	// Field is one changed field: its Path, and its masked values Before and After.
	Field = diff.Field
	// Style is how a report is printed.
	Style = diff.Style
)

// The styles.
const (
	Plain    = diff.Plain
	Color    = diff.Color
	Markdown = diff.Markdown
)

// Failed reports whether any golden file differs, is missing or is stale.
func (r *Report) Failed() bool {
	return len(r.Differences)+len(r.Missing)+len(r.Stale) > 0
}

func (r *run) report(stale []string) *Report {
	report := &Report{Cases: len(r.results), casesOf: map[string][]string{}}
	for _, res := range r.results {
		report.casesOf[res.folder] = append(report.casesOf[res.folder], res.name)
		if res.lacksCRDs {
			report.WithoutCRDs = append(report.WithoutCRDs, r.store.locate(res.path()))
		}
		if res.missing {
			report.Missing = append(report.Missing, r.store.locate(res.path()))
		} else if len(res.entries) > 0 {
			report.failed++
		}
	}
	for _, name := range stale {
		report.Stale = append(report.Stale, r.store.locate(name))
	}
	report.Effects, report.Differences = mergeEffects(r.results), mergeCases(r.results)
	return report
}

func mergeEffects(results []result) []Effect {
	type key struct {
		release.Effect

		folder string
	}
	var all []Effect
	index := map[key]int{}
	for _, res := range results {
		for _, found := range res.effects {
			k := key{found, res.folder}
			if _, known := index[k]; !known {
				index[k], all = len(all), append(all, Effect{Effect: found, Release: res.folder})
			}
			all[index[k]].Cases = append(all[index[k]].Cases, res.name)
		}
	}
	slices.SortStableFunc(all, func(a, b Effect) int { return a.Compare(b.Effect) })
	return all
}

// mergeCases shows each difference once: first it finds the cases of each changed field, and then it
// joins an object's fields that have the same cases.
func mergeCases(results []result) []Difference {
	type subject struct {
		release string
		object  manifest.ID
	}
	bySubject := map[subject][]Difference{}
	for _, res := range results {
		for _, entry := range res.entries {
			pieces := [][]Field{entry.Fields}
			if entry.Action == "change" {
				pieces = slices.Collect(slices.Chunk(entry.Fields, 1))
			}
			key := subject{res.folder, entry.Object}
			for _, fields := range pieces {
				known := bySubject[key]
				i := slices.IndexFunc(known, func(d Difference) bool { return d.Action == entry.Action && reflect.DeepEqual(d.Fields, fields) })
				if i < 0 {
					i, known = len(known), append(known, Difference{Release: res.folder, Action: entry.Action, Object: entry.Object, Fields: slices.Clip(fields)})
				}
				known[i].Cases = slices.Compact(append(known[i].Cases, res.name))
				bySubject[key] = known
			}
		}
	}
	var all []Difference
	for _, pieces := range bySubject {
		var joined []Difference
		for _, piece := range pieces {
			if i := slices.IndexFunc(joined, func(d Difference) bool { return d.Action == piece.Action && slices.Equal(d.Cases, piece.Cases) }); i >= 0 {
				joined[i].Fields = append(joined[i].Fields, piece.Fields...)
			} else {
				joined = append(joined, piece)
			}
		}
		all = append(all, joined...)
	}
	slices.SortStableFunc(all, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(a.Release, b.Release), a.Object.Compare(b.Object))
	})
	return all
}

// Print writes the report for people to read, ending in one line that sums it up.
func (r *Report) Print(w io.Writer, style Style) error {
	var report diff.Report
	for _, e := range r.Effects {
		report.Effects = append(report.Effects, diff.Effect{Effect: e.Effect, Note: r.where(e.Release, e.Cases)})
	}
	entries := make([]diff.Entry, len(r.Differences))
	for i, d := range r.Differences {
		entries[i] = diff.Entry{Action: d.Action, Object: d.Object, Note: r.where(d.Release, d.Cases), Fields: d.Fields}
	}
	report.Sections = []diff.Section{{Entries: entries}}
	for _, list := range []struct {
		state string
		paths []string
	}{{"missing", r.Missing}, {"stale", r.Stale}, {"wrote", r.Written}, {"removed", r.Removed}} {
		for _, path := range list.paths {
			report.Files = append(report.Files, diff.File{State: list.state, Path: path})
		}
	}
	if len(r.WithoutCRDs) > 0 {
		report.Footer = []string{fmt.Sprintf("crds/ was not compared in %d of the files, which are older than that. The next --update adds it.", len(r.WithoutCRDs))}
	}
	report.Footer = append(report.Footer, r.summary())
	return report.Print(w, style)
}

// where names some of a release's cases in the shortest way that leaves none in doubt.
func (r *Report) where(release string, cases []string) string {
	all := r.casesOf[release]
	others := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(cases, name) })
	switch {
	case len(cases) > 2 && len(others) == 0:
		return fmt.Sprintf("%s: all %d cases", release, len(all))
	case len(cases) > 2*len(others)+2:
		return fmt.Sprintf("%s: all %d cases but %s", release, len(all), strings.Join(others, ", "))
	}
	return release + ": " + strings.Join(cases, ", ")
}

func (r *Report) summary() string {
	switch {
	case r.updated:
		return fmt.Sprintf("Golden files: %d written, %d unchanged, %d removed.", len(r.Written), r.Cases-len(r.Written), len(r.Removed))
	case r.Failed():
		return fmt.Sprintf("Golden files: %d of %d differ, %d missing, %d stale.", r.failed, r.Cases, len(r.Missing), len(r.Stale))
	}
	return fmt.Sprintf("Golden files: %d of %[1]d match.", r.Cases)
}
