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

// changeFlags are the output flags of the commands that change releases: apply, rollback and delete.
type changeFlags struct {
	cmd     *cobra.Command
	globals *globals
	output  *outputFlag
	verbose bool
}

func addChangeFlags(cmd *cobra.Command, g *globals) *changeFlags {
	f := &changeFlags{cmd: cmd, globals: g, output: addOutputFlag(cmd, "text", "json")}
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "show every object and each chart's notes, even when there are several releases")
	return f
}

type (
	// orderFunc is [release.InOrder] or [release.InReverseOrder].
	orderFunc func(context.Context, []release.Spec, func(context.Context, release.Spec) error) error
	// changeFunc changes one release.
	changeFunc func(context.Context, *release.Runner, release.Spec) (*release.Result, error)
)

// changer changes releases in one cluster, and prints the progress and the results.
type changer struct {
	*changeFlags

	runner   *release.Runner
	progress *progress
}

func (f *changeFlags) connect() (*changer, error) {
	runner, progress, err := newRunner(f.cmd, f.globals, false)
	if err != nil {
		return nil, err
	}
	return &changer{f, runner, progress}, nil
}

// runOne connects and changes a single release. With -o json, it prints the result as an object.
func (f *changeFlags) runOne(spec release.Spec, change changeFunc) error {
	c, err := f.connect()
	if err != nil {
		return err
	}
	results, err := c.run([]release.Spec{spec}, release.InOrder, change)
	if f.output.format == "json" && len(results) > 0 {
		return errors.Join(err, printJSON(f.cmd.OutOrStdout(), results[0]))
	}
	return err
}

// runAll changes any number of releases. With -o json, it prints the results as a list.
func (c *changer) runAll(specs []release.Spec, inOrder orderFunc, change changeFunc) error {
	results, err := c.run(specs, inOrder, change)
	if c.output.format == "json" {
		return errors.Join(err, printJSON(c.cmd.OutOrStdout(), results))
	}
	return err
}

// run changes the releases. With -o text, it prints each result as soon as that release has finished. It returns the
// results that there are, even if some releases failed.
func (c *changer) run(specs []release.Spec, inOrder orderFunc, change changeFunc) ([]*release.Result, error) {
	stdout := c.cmd.OutOrStdout()
	asText := c.output.format == "text"
	brief := len(specs) > 1 && !c.verbose
	c.progress.prefixRelease = len(specs) > 1
	c.progress.brief = brief

	outcomes := make([]outcome, len(specs))
	err := inOrder(c.cmd.Context(), specs, func(ctx context.Context, spec release.Spec) error {
		c.progress.start(spec.Name)
		result, err := change(ctx, c.runner, spec)
		ended := outcome{ran: true, result: result, err: err}
		outcomes[slices.IndexFunc(specs, spec.Is)] = ended
		c.progress.finish(spec.Name, func() {
			if asText {
				ended.print(stdout, !brief)
			}
		})
		return err
	})
	if len(specs) != 1 && asText {
		fmt.Fprintln(stdout, summarizeOutcomes(outcomes, brief))
	}

	results := []*release.Result{}
	for _, ended := range outcomes {
		if ended.result != nil {
			results = append(results, ended.result)
		}
	}
	return results, err
}

// outcome is how the change of one release ended.
type outcome struct {
	// ran is false for a release that was skipped, for example because a dependency failed.
	ran    bool
	result *release.Result
	err    error
}

// print prints the release's result line. For a release that failed, the line counts the changes made before the
// failure. If it failed before changing anything, there is no line.
func (o outcome) print(w io.Writer, withNotes bool) {
	result := o.result
	if result == nil {
		return
	}
	var state string
	switch {
	case o.err != nil && result.Upgraded:
		state = fmt.Sprintf("failed in revision %d", result.Revision)
	case o.err != nil && len(result.Changes) == 0:
		return
	case o.err != nil:
		state = "was left unfinished"
	case result.Revision > 0:
		state = fmt.Sprintf("is at revision %d", result.Revision)
	default:
		state = "is deleted"
	}
	fmt.Fprintf(w, "Release %s/%s %s: %s.\n", result.Namespace, result.Name, state, summarizeChanges(result.Changes))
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

// category returns the word under which the summary counts the release.
func (o outcome) category() string {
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

// summarizeOutcomes returns the last line of a run over several releases, such as "3 releases: 2 changed, 1 unchanged."
func summarizeOutcomes(outcomes []outcome, notesHidden bool) string {
	if len(outcomes) == 0 {
		return "There are no releases."
	}
	counts := map[string]int{}
	for _, ended := range outcomes {
		counts[ended.category()]++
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

// summarizeChanges counts the changes by their action, as in "2 created, 1 changed".
func summarizeChanges(changes []apply.Change) string {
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
