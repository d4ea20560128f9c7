package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/topoform/topoform/internal/feature/advice"
	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/release"
)

const approximateNotice = "This diff is approximate: you lack the permission for a dry run, so objects were compared locally."

// printPreviews prints the diffs of the releases. It returns an error if apply would refuse one of them because its pods
// could not run, and otherwise errFindings if anything would change.
func printPreviews(w io.Writer, previews []*release.Preview, format string) (err error) {
	var refusals []error
	for _, preview := range previews {
		preview.Changes = changesWithAdvice(preview)
		refusal := preview.Refusal()
		if refusal != nil && len(previews) > 1 {
			refusal = fmt.Errorf("release %s: %w", preview.Name, refusal)
		}
		refusals = append(refusals, refusal)
	}
	if format == "json" {
		err = printJSON(w, previews)
	} else {
		err = buildDiffReport(previews).Print(w, diffStyle(w, format))
	}
	err = errors.Join(err, errors.Join(refusals...))
	if err == nil && slices.ContainsFunc(previews, func(preview *release.Preview) bool { return len(preview.Changes) > 0 }) {
		return errFindings
	}
	return err
}

// changesWithAdvice adds to each change that needs consent, such as deleting a volume, the flag that gives it.
func changesWithAdvice(preview *release.Preview) []diff.Entry {
	changes := slices.Clone(preview.Changes)
	for _, needed := range preview.Needs {
		i := slices.IndexFunc(changes, func(change diff.Entry) bool { return change.Object == needed.Object })
		changes[i].Note += "; " + advice.Flags.Consent(needed)
	}
	return changes
}

func buildDiffReport(previews []*release.Preview) diff.Report {
	var report diff.Report
	var all []diff.Entry
	for _, preview := range previews {
		section := diff.Section{Entries: preview.Changes}
		var note string
		if len(previews) > 1 {
			section.Title = fmt.Sprintf("Release %s/%s", preview.Namespace, preview.Name)
			note = "release " + preview.Name
		}
		if len(preview.Changes) > 0 {
			report.Sections = append(report.Sections, section)
			all = append(all, preview.Changes...)
		}
		for _, effect := range preview.Effects {
			report.Effects = append(report.Effects, diff.Effect{Effect: effect, Note: note})
		}
		for _, unchecked := range preview.Unchecked {
			report.Footer = append(report.Footer, "Note: "+unchecked+".")
		}
	}
	slices.Sort(report.Footer)
	report.Footer = slices.Compact(report.Footer)
	if slices.ContainsFunc(previews, func(preview *release.Preview) bool { return preview.Approximate }) {
		report.Footer = append(report.Footer, approximateNotice)
	}
	if len(previews) == 1 && len(all) > 0 {
		report.Footer = slices.Insert(report.Footer, 0, "")
	}
	report.Footer = append(report.Footer, diff.Summary(all))
	return report
}
