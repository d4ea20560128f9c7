package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version returns what the go command stamps into a binary: a tag, or a pseudo-version that names the commit.
func version() string {
	return moduleVersion("github.com/topoform/topoform")
}

func moduleVersion(path string) string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == path && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of topoform, and of the Helm library that it was built with",
		Example: "  topoform version -o json",
		Args:    cobra.NoArgs,
	}
	output := addOutputFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build := struct {
			Version  string `json:"version"`
			Helm     string `json:"helm"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{version(), moduleVersion("helm.sh/helm/v3"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		if output.format == "json" {
			return printJSON(cmd.OutOrStdout(), build)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "topoform %s (Helm %s, %s, %s)\n", build.Version, build.Helm, build.Go, build.Platform)
		return err
	}
	return cmd
}
