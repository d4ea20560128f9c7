package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/topoform/topoform/internal/advice"
	"github.com/topoform/topoform/internal/diff"
	"github.com/topoform/topoform/release"
)

const approximateNotice = "This diff is approximate: without the right to dry-run, objects were compared locally."

// printPreviews returns errFindings if anything would change.
func printPreviews(w io.Writer, previews []*release.Preview, format string) (err error) {
	var all []diff.Entry
	for _, preview := range previews {
		preview.Changes = withAdvice(preview)
		all = append(all, preview.Changes...)
	}
	if format == "json" {
		err = printJSON(w, previews)
	} else {
		err = printPreviewText(w, previews, format)
		fmt.Fprintln(w, diff.Summary(all))
	}
	if err == nil && len(all) > 0 {
		return errFindings
	}
	return err
}

// withAdvice says of each kept object how to delete it.
func withAdvice(preview *release.Preview) []diff.Entry {
	changes := slices.Clone(preview.Changes)
	for _, needed := range preview.Needs {
		i := slices.IndexFunc(changes, func(change diff.Entry) bool { return change.Object == needed.Object })
		changes[i].Note += "; " + advice.Flags.Consent(needed)
	}
	return changes
}

func printPreviewText(w io.Writer, previews []*release.Preview, format string) error {
	style, heading := diffStyle(w, format), "Release %s/%s\n\n"
	if style == diff.Markdown {
		heading = "### " + heading
	}
	for _, preview := range previews {
		if len(preview.Changes) == 0 {
			continue
		}
		if len(previews) > 1 {
			fmt.Fprintf(w, heading, preview.Namespace, preview.Name)
		}
		if err := diff.Print(w, preview.Changes, style); err != nil {
			return err
		}
		fmt.Fprintln(w)
	}
	if slices.ContainsFunc(previews, func(preview *release.Preview) bool { return preview.Approximate }) {
		fmt.Fprintln(w, approximateNotice)
	}
	return nil
}
