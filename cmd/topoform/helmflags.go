package main

import (
	"errors"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/topoform/topoform/render"
)

func addHelmFlag(cmd *cobra.Command, helm *render.Helm) {
	cmd.Flags().IntVar((*int)(helm), "helm", 0, "render by the rules of Helm 3 or 4 (default: as the release was last applied, else 3)")
	complete(cmd, "helm", cobra.FixedCompletions([]string{"3", "4"}, cobra.ShellCompDirectiveNoFileComp))
}

// addWaitFlag adds --wait, which also takes the names that Helm 4 has for its ways of waiting.
func addWaitFlag(flags *pflag.FlagSet, wait *bool, usage string) {
	*wait = true
	flags.VarPF((*waitFlag)(wait), "wait", "", usage).NoOptDefVal = "true"
}

type waitFlag bool

func (w *waitFlag) Type() string   { return "bool" }
func (w *waitFlag) String() string { return strconv.FormatBool(bool(*w)) }

func (w *waitFlag) Set(text string) error {
	waits, isStrategy := map[string]bool{"watcher": true, "legacy": true, "hookOnly": false}[text]
	if !isStrategy {
		var err error
		if waits, err = strconv.ParseBool(text); err != nil {
			return errors.New("use true, false, or Helm's watcher, legacy or hookOnly")
		}
	}
	*w = waitFlag(waits)
	return nil
}

// addServerSideFlags accepts the flags with which Helm 4 is asked for what topoform always does.
func addServerSideFlags(flags *pflag.FlagSet) {
	for name, flag := range map[string]alwaysFlag{
		"server-side":     {[]string{"true", "auto"}, "topoform always applies on the server side"},
		"force-conflicts": {[]string{"true"}, "topoform always takes back the fields that the chart sets; to leave one to others, list it under ignore"},
	} {
		added := flags.VarPF(flag, name, "", "")
		added.NoOptDefVal, added.Hidden = "true", true
	}
}

// alwaysFlag is a flag that changes nothing, and refuses the values that would ask for something else.
type alwaysFlag struct {
	accepted []string
	reason   string
}

func (alwaysFlag) Type() string   { return "bool" }
func (alwaysFlag) String() string { return "true" }

func (f alwaysFlag) Set(text string) error {
	if !slices.Contains(f.accepted, text) {
		return errors.New(f.reason)
	}
	return nil
}
