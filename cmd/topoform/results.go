package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/release"
)

// changeFlags say how a command that changes releases tells of it.
type changeFlags struct {
	cmd     *cobra.Command
	globals *globals
	output  *outputFlag
	verbose bool
}

func addChangeFlags(cmd *cobra.Command, g *globals) *changeFlags {
	f := &changeFlags{cmd: cmd, globals: g, output: addOutputFlag(cmd, "text", "json")}
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "with several releases, still show every object and the charts' notes")
	return f
}

type (
	// order is [release.InOrder] or its reverse.
	order func(context.Context, []release.Spec, func(context.Context, release.Spec) error) error
	// change does something to one release.
	change func(context.Context, *release.Runner, release.Spec) (*release.Result, error)
)

// run changes the releases, and as text tells of each as it ends. It returns the results that there are.
func (f *changeFlags) run(specs []release.Spec, inOrder order, do change) ([]*release.Result, error) {
	several, stdout := len(specs) > 1, f.cmd.OutOrStdout()
	runner, progress, err := newRunner(f.cmd, f.globals, several)
	if err != nil {
		return nil, err
	}
	progress.brief = several && !f.verbose

	outcomes := make([]outcome, len(specs))
	err = inOrder(f.cmd.Context(), specs, func(ctx context.Context, spec release.Spec) error {
		progress.start(spec.Name)
		result, err := do(ctx, runner, spec)
		ended := outcome{ran: true, result: result, err: err}
		outcomes[slices.IndexFunc(specs, spec.Is)] = ended
		progress.finish(spec.Name, func() {
			if f.output.format == "text" {
				ended.print(stdout, !progress.brief)
			}
		})
		return err
	})
	if len(specs) != 1 && f.output.format == "text" {
		fmt.Fprintln(stdout, summarize(outcomes, progress.brief))
	}

	results := []*release.Result{}
	for _, ended := range outcomes {
		if ended.result != nil {
			results = append(results, ended.result)
		}
	}
	return results, err
}

// runOne is run for a command whose JSON is one result, and not a list.
func (f *changeFlags) runOne(spec release.Spec, do change) error {
	results, err := f.run([]release.Spec{spec}, release.InOrder, do)
	if f.output.format == "json" && len(results) > 0 {
		return errors.Join(err, printJSON(f.cmd.OutOrStdout(), results[0]))
	}
	return err
}

// runAll is run, with the results as a list in JSON.
func (f *changeFlags) runAll(specs []release.Spec, inOrder order, do change) error {
	results, err := f.run(specs, inOrder, do)
	if f.output.format == "json" && results != nil {
		return errors.Join(err, printJSON(f.cmd.OutOrStdout(), results))
	}
	return err
}

// outcome is how one release has fared. One that was skipped has not run.
type outcome struct {
	ran    bool
	result *release.Result
	err    error
}

// print says what was done. Of a run that failed, that is what it had done by then, if it got to do anything.
func (o outcome) print(w io.Writer, withNotes bool) {
	var state string
	switch result := o.result; {
	case result == nil || o.err != nil && !result.Upgraded && len(result.Changes) == 0:
		return
	case o.err != nil && result.Upgraded:
		state = fmt.Sprintf("failed in revision %d", result.Revision)
	case o.err != nil:
		state = "was left unfinished"
	case result.Revision > 0:
		state = fmt.Sprintf("is at revision %d", result.Revision)
	default:
		state = "is deleted"
	}
	fmt.Fprintf(w, "Release %s/%s %s: %s.\n", o.result.Namespace, o.result.Name, state, tally(o.result.Changes))
	if notes := o.notes(); notes != "" && withNotes {
		fmt.Fprintf(w, "\n%s\n", notes)
	}
}

func (o outcome) notes() string {
	if o.result == nil {
		return ""
	}
	return strings.TrimSpace(o.result.Notes)
}

func (o outcome) word() string {
	switch {
	case !o.ran:
		return "skipped"
	case o.err != nil:
		return "failed"
	case o.result != nil && o.result.State == release.Deleted:
		return "deleted"
	case o.result == nil || len(o.result.Changes) == 0:
		return "unchanged"
	}
	return "changed"
}

// summarize is the last line of a run over several releases.
func summarize(outcomes []outcome, notesHidden bool) string {
	if len(outcomes) == 0 {
		return "There are no releases."
	}
	counts := map[string]int{}
	for _, ended := range outcomes {
		counts[ended.word()]++
	}
	var parts []string
	for _, word := range []string{"changed", "deleted", "unchanged", "failed", "skipped"} {
		if counts[word] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[word], word))
		}
	}
	summary := fmt.Sprintf("%d releases: %s.", len(outcomes), strings.Join(parts, ", "))
	if notesHidden && slices.ContainsFunc(outcomes, func(ended outcome) bool { return ended.notes() != "" }) {
		summary += " For a chart's notes, run topoform get notes NAME."
	}
	return summary
}

func tally(changes []apply.Change) string {
	counts := map[apply.Action]int{}
	for _, change := range changes {
		counts[change.Action]++
	}
	var parts []string
	for _, done := range []struct {
		action apply.Action
		words  string
	}{
		{apply.Create, "created"}, {apply.Update, "changed"}, {apply.Replace, "replaced"}, {apply.Resize, "resized"},
		{apply.Repair, "with members repaired"}, {apply.Prune, "deleted"}, {apply.Keep, "kept"}, {apply.RunHook, "run as hooks"},
		{release.Record, "changed in the record only"},
	} {
		if counts[done.action] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[done.action], done.words))
		}
	}
	if len(parts) == 0 {
		return "nothing changed"
	}
	return strings.Join(parts, ", ")
}
