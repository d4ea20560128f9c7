package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

// fileFlags are -c and the flags that pick from the release file.
type fileFlags struct {
	globals      *globals
	cmd          *cobra.Command
	config       string
	environments []string
	selectors    []string
	includeNeeds bool
	unlocked     bool
}

// addFileFlags gives cmd -c and -e.
func addFileFlags(cmd *cobra.Command, g *globals) *fileFlags {
	f := &fileFlags{globals: g, cmd: cmd}
	cmd.Flags().VarP((*configFlag)(&f.config), "config", "c", "release file")
	cmd.Flags().StringArrayVarP(&f.environments, "environment", "e", nil, "environment of the release file")
	complete(cmd, "environment", f.completeEnvironments)
	return f
}

// withSelectors adds -l and --include-needs.
func (f *fileFlags) withSelectors() *fileFlags {
	flags := f.cmd.Flags()
	flags.StringArrayVarP(&f.selectors, "selector", "l", nil, "pick releases by label, as tier=app,name!=web; when repeated, any may match")
	flags.BoolVar(&f.includeNeeds, "include-needs", false, "also pick the releases that the picked ones need")
	return f
}

// withoutCharts passes over the lock, so that one which is stale or in conflict does not hold up a rollback.
func (f *fileFlags) withoutCharts() *fileFlags {
	f.unlocked = true
	return f
}

// given reports whether there is a release file, and refuses the flags that mean nothing without one.
func (f *fileFlags) given() (bool, error) {
	if f.config == "" && (len(f.environments)+len(f.selectors) > 0 || f.includeNeeds) {
		return false, usageError(f.cmd, errors.New("-e, -l and --include-needs pick from a release file; give it with -c"))
	}
	return f.config != "", nil
}

func (f *fileFlags) selection(names []string) release.Selection {
	return release.Selection{Names: names, Selectors: f.selectors, IncludeNeeds: f.includeNeeds}
}

// load reads the whole release file.
func (f *fileFlags) load(ctx context.Context) (*release.File, error) {
	if f.config == "" {
		return nil, usageError(f.cmd, errors.New("give a release file with -c"))
	}
	file, err := f.globals.loadFile(ctx, f.config)
	if err == nil && f.unlocked {
		file = file.Unlocked()
	}
	return file, err
}

// environment returns the name that -e gives, for a command that works on one.
func (f *fileFlags) environment() (string, error) {
	switch names := slices.Compact(slices.Clone(f.environments)); len(names) {
	case 0:
		return "", nil
	case 1:
		return names[0], nil
	default:
		return "", usageError(f.cmd, fmt.Errorf("%s works on one environment at a time; give -e once", f.cmd.Name()))
	}
}

// one returns the file in the environment of -e, and follows its kubeContext from here on. So call it before
// globals.connect.
func (f *fileFlags) one(ctx context.Context) (*release.File, error) {
	whole, err := f.load(ctx)
	if err != nil {
		return nil, err
	}
	name, err := f.environment()
	if err != nil {
		return nil, err
	}
	file, err := whole.In(name)
	if errors.Is(err, release.ErrNoEnvironment) {
		return nil, usageError(f.cmd, fmt.Errorf("%w, with -e", err))
	} else if err != nil {
		return nil, err
	}
	return file, cmp.Or(f.globals.checkAmbientContext(file), f.globals.enter(file))
}

// each returns the file in every environment of -e, or else in all.
func (f *fileFlags) each(ctx context.Context) ([]*release.File, error) {
	whole, err := f.load(ctx)
	if err != nil {
		return nil, err
	}
	files, err := whole.InEach(f.environments...)
	if len(files) == 1 { // With more, no cluster is read.
		err = f.globals.checkAmbientContext(files[0])
	}
	for _, file := range files {
		if err == nil {
			err = f.globals.enter(file)
		}
	}
	return files, err
}

// pick returns the releases that the arguments and -l pick from each of the files.
func (f *fileFlags) pick(files []*release.File, names []string) ([][]release.Spec, error) {
	picked, err := f.selection(names).From(files)
	if err != nil {
		return nil, err
	}
	for _, spec := range slices.Concat(picked...) {
		if flag := f.globals.overrides.Context.Namespace; flag != "" && flag != spec.Namespace {
			return nil, fmt.Errorf("%s puts release %s in namespace %s, not in %s; leave out -n, or name the releases that you mean",
				f.config, spec.Name, spec.Namespace, flag)
		}
	}
	return picked, nil
}

// releases returns the file in one environment, and the releases that are picked from it.
func (f *fileFlags) releases(ctx context.Context, names []string) (*release.File, []release.Spec, error) {
	file, err := f.one(ctx)
	if err != nil {
		return nil, nil, err
	}
	picked, err := f.pick([]*release.File{file}, names)
	if err != nil {
		return nil, nil, err
	}
	return file, picked[0], nil
}

// installed returns the release called name, for a command that needs no chart. With a file, that says where it is.
func (f *fileFlags) installed(ctx context.Context, name string) (release.Spec, error) {
	if given, err := f.given(); !given {
		return release.Spec{Name: name, Namespace: f.globals.namespace()}, err
	}
	_, specs, err := f.withoutCharts().releases(ctx, []string{name})
	if err != nil {
		return release.Spec{}, err
	}
	return specs[0], nil
}

func (f *fileFlags) completeEnvironments(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if file, err := release.LoadFile(f.config); err == nil {
		names = file.EnvironmentNames()
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// checkAmbientContext refuses to guess between the file's context and Helm's variable. That may be left over in a shell,
// or be how Helm passes a flag, and either guess could hit the wrong cluster.
func (g *globals) checkAmbientContext(file *release.File) error {
	ambient := os.Getenv("HELM_KUBECONTEXT")
	if g.overrides.CurrentContext == "" && ambient != "" && file.KubeContext != "" && ambient != file.KubeContext {
		return fmt.Errorf("%s is for the context %s, but HELM_KUBECONTEXT is %s; choose with --context", file.Path(), file.KubeContext, ambient)
	}
	return nil
}

// enter makes an environment the one at hand: its kubeContext is followed, and its releases get their namespaces.
func (g *globals) enter(file *release.File) error {
	g.fileContext, g.environment = file.KubeContext, file.Environment
	if !slices.ContainsFunc(file.Releases, func(spec release.Spec) bool { return spec.Namespace == "" }) {
		return nil
	}
	err := g.readPluginNamespace()
	if err == nil {
		err = file.DefaultNamespace(g.namespace())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path(), err)
	}
	return nil
}

// configFlag refuses a second release file, where an ordinary flag would drop the first.
type configFlag string

func (c *configFlag) Type() string   { return "string" }
func (c *configFlag) String() string { return string(*c) }

func (c *configFlag) Set(path string) error {
	if *c != "" && string(*c) != path {
		return fmt.Errorf("%s is given already, and a command takes one release file", *c)
	}
	*c = configFlag(path)
	return nil
}
