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
	cmd.Flags().IntVar((*int)(helm), "helm", 0, "render as Helm 3 or Helm 4 does (default: what the release was last applied with, or else 3)")
	registerCompletion(cmd, "helm", cobra.FixedCompletions([]string{"3", "4"}, cobra.ShellCompDirectiveNoFileComp))
}

// addWaitFlag adds --wait, which is true by default. It also accepts the names of Helm 4's wait strategies.
func addWaitFlag(flags *pflag.FlagSet, wait *bool, usage string) {
	*wait = true
	flags.VarPF((*waitFlag)(wait), "wait", "", usage).NoOptDefVal = "true"
}

type waitFlag bool

func (w *waitFlag) Type() string   { return "bool" }
func (w *waitFlag) String() string { return strconv.FormatBool(bool(*w)) }

func (w *waitFlag) Set(text string) error {
	switch text {
	case "watcher", "legacy":
		*w = true
	case "hookOnly":
		*w = false
	default:
		wait, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("use true, false, or Helm's watcher, legacy or hookOnly")
		}
		*w = waitFlag(wait)
	}
	return nil
}

// addServerSideFlags adds two hidden flags of Helm 4 that ask for what topoform always does, so that a script written
// for Helm keeps working.
func addServerSideFlags(flags *pflag.FlagSet) {
	for name, flag := range map[string]alwaysOnFlag{
		"server-side":     {[]string{"true", "auto"}, "topoform always applies on the server side"},
		"force-conflicts": {[]string{"true"}, "topoform always takes back the fields that the chart sets; to leave one to others, list it under ignore"},
	} {
		added := flags.VarPF(flag, name, "", "")
		added.NoOptDefVal = "true"
		added.Hidden = true
	}
}

// alwaysOnFlag is a flag that has no effect. It refuses any value that would turn its behaviour off.
type alwaysOnFlag struct {
	accepted []string
	reason   string
}

func (alwaysOnFlag) Type() string   { return "bool" }
func (alwaysOnFlag) String() string { return "true" }

func (f alwaysOnFlag) Set(text string) error {
	if !slices.Contains(f.accepted, text) {
		return errors.New(f.reason)
	}
	return nil
}
