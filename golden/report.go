package golden

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// Report is the outcome of a run. The paths in it are relative to the working directory.
type Report struct {
	Cases int `json:"cases"`
	// Effects are what the differences will do to a cluster that now runs the content of the golden files. The most
	// serious come first.
	Effects     []Effect     `json:"effects,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	Missing     []string     `json:"missing,omitempty"`
	// Stale lists the golden files that no longer belong to any case.
	Stale []string `json:"stale,omitempty"`
	// WithoutCRDs lists the files of format 1 whose chart has a crds/ directory. That directory was not compared.
	WithoutCRDs []string `json:"withoutCRDs,omitempty"`
	// Written and Removed list the files that an update has changed.
	Written []string `json:"written,omitempty"`
	Removed []string `json:"removed,omitempty"`

	isUpdate bool
	// differing counts the files that exist and do not match.
	differing int
	// casesOf holds the names of all cases of each release.
	casesOf map[string][]string
}

// Effect is one consequence of the differences. It is the same in each of the Cases.
type Effect struct {
	release.Effect

	Release string   `json:"release"`
	Cases   []string `json:"cases"`
}

// Difference says how one object has changed since its golden files were written. It is the same in each of the Cases.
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

// These are the styles of [Report.Print].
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
		report.casesOf[res.file.directory] = append(report.casesOf[res.file.directory], res.file.caseName)
		if res.lacksCRDs {
			report.WithoutCRDs = append(report.WithoutCRDs, r.store.localPath(res.file.path()))
		}
		if res.missing {
			report.Missing = append(report.Missing, r.store.localPath(res.file.path()))
		} else if len(res.entries) > 0 {
			report.differing++
		}
	}
	for _, name := range stale {
		report.Stale = append(report.Stale, r.store.localPath(name))
	}
	report.Effects, report.Differences = mergeEffects(r.results), mergeDifferences(r.results)
	return report
}

// Print writes the report for people to read, and ends with a one-line summary.
func (r *Report) Print(w io.Writer, style Style) error {
	var report diff.Report
	for _, e := range r.Effects {
		report.Effects = append(report.Effects, diff.Effect{Effect: e.Effect, Note: r.describeCases(e.Release, e.Cases)})
	}
	entries := make([]diff.Entry, len(r.Differences))
	for i, d := range r.Differences {
		entries[i] = diff.Entry{Action: d.Action, Object: d.Object, Note: r.describeCases(d.Release, d.Cases), Fields: d.Fields}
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

// describeCases lists some of a release's cases, or if that is shorter, the cases that are not among them.
func (r *Report) describeCases(release string, cases []string) string {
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
	case r.isUpdate:
		return fmt.Sprintf("Golden files: %d written, %d unchanged, %d removed.", len(r.Written), r.Cases-len(r.Written), len(r.Removed))
	case r.Failed():
		return fmt.Sprintf("Golden files: %d of %d differ, %d missing, %d stale.", r.differing, r.Cases, len(r.Missing), len(r.Stale))
	}
	return fmt.Sprintf("Golden files: %d of %[1]d match.", r.Cases)
}
