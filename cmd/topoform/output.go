package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v2"
	"golang.org/x/term"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/inspect/diff"
)

// outputFlag is -o. It accepts only the formats that its command has.
type outputFlag struct {
	format  string
	formats []string
}

// addOutputFlag gives cmd the -o flag. The first format is the default.
func addOutputFlag(cmd *cobra.Command, formats ...string) *outputFlag {
	output := &outputFlag{format: formats[0], formats: formats}
	cmd.Flags().VarP(output, "output", "o", "output format: "+strings.Join(formats, ", "))
	registerCompletion(cmd, "output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return output
}

func (o *outputFlag) String() string { return o.format }
func (o *outputFlag) Type() string   { return "format" }

func (o *outputFlag) Set(format string) error {
	if !slices.Contains(o.formats, strings.ToLower(format)) {
		return errors.New(text.Suggest(format, o.formats))
	}
	o.format = strings.ToLower(format)
	return nil
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// isTerminal reports whether w is a terminal that can move its cursor.
func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// wantsColor reports whether to colour the output to w. That is so on a terminal, or with CLICOLOR_FORCE, as for a CI
// log that shows colours. NO_COLOR overrides both.
func wantsColor(w io.Writer) bool {
	force := os.Getenv("CLICOLOR_FORCE")
	isForced := force != "" && force != "0"
	return (isForced || isTerminal(w)) && os.Getenv("NO_COLOR") == ""
}

// printYAML prints a struct or a map by its json tags. It keeps a struct's fields in their declared order, so that the
// long lists in a facts file come last.
func printYAML(w io.Writer, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var ordered yaml.MapSlice
	if err := yaml.Unmarshal(data, &ordered); err != nil {
		return err
	}
	return yaml.NewEncoder(w).Encode(ordered)
}

func newTable(w io.Writer, header string) *tabwriter.Writer {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, header)
	return table
}

func diffStyle(w io.Writer, format string) diff.Style {
	switch {
	case format == "markdown":
		return diff.Markdown
	case wantsColor(w):
		return diff.Color
	}
	return diff.Plain
}
