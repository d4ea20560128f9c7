package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

// fileFlags holds -c, and the flags that select environments and releases from the release file.
type fileFlags struct {
	globals      *globals
	cmd          *cobra.Command
	config       string
	environments []string
	selectors    []string
	includeNeeds bool
	ignoreLock   bool
}

// addFileFlags adds -c and -e to cmd.
func addFileFlags(cmd *cobra.Command, g *globals) *fileFlags {
	f := &fileFlags{globals: g, cmd: cmd}
	cmd.Flags().VarP((*configFlag)(&f.config), "config", "c", "release file")
	cmd.Flags().StringArrayVarP(&f.environments, "environment", "e", nil, "environment of the release file")
	registerCompletion(cmd, "environment", f.completeEnvironments)
	return f
}

// withSelectors adds -l and --include-needs.
func (f *fileFlags) withSelectors() *fileFlags {
	flags := f.cmd.Flags()
	flags.StringArrayVarP(&f.selectors, "selector", "l", nil, "select releases by label, as in tier=app,name!=web; if repeated, a release may match any of them")
	flags.BoolVar(&f.includeNeeds, "include-needs", false, "also select the dependencies of the selected releases")
	return f
}

// ignoringLock is for commands that load no chart. They ignore the lock, so that a stale lock or a merge conflict in
// it cannot block a rollback.
func (f *fileFlags) ignoringLock() *fileFlags {
	f.ignoreLock = true
	return f
}

// hasFile reports whether -c was given. Without it, the flags that select from a release file are an error.
func (f *fileFlags) hasFile() (bool, error) {
	selectsFromFile := len(f.environments) > 0 || len(f.selectors) > 0 || f.includeNeeds
	if f.config == "" && selectsFromFile {
		return false, usageError(f.cmd, errors.New("-e, -l and --include-needs select from a release file; give it with -c"))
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
	if err == nil && f.ignoreLock {
		file = file.Unlocked()
	}
	return file, err
}

// environment returns the value of -e, for a command that works on only one environment.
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

// loadEnvironment loads the release file for the environment that -e names. It also switches to that environment's
// kubeContext, so call it before globals.connect.
func (f *fileFlags) loadEnvironment(ctx context.Context) (*release.File, error) {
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
	if err := f.globals.checkHelmContext(file); err != nil {
		return nil, err
	}
	return file, f.globals.useEnvironment(file)
}

// loadEachEnvironment loads the release file for each environment that -e names, or for all of them.
func (f *fileFlags) loadEachEnvironment(ctx context.Context) ([]*release.File, error) {
	whole, err := f.load(ctx)
	if err != nil {
		return nil, err
	}
	files, err := whole.InEach(f.environments...)
	if err != nil {
		return nil, err
	}
	if len(files) == 1 { // A command that covers several environments never contacts a cluster.
		if err := f.globals.checkHelmContext(files[0]); err != nil {
			return nil, err
		}
	}
	for _, file := range files {
		if err := f.globals.useEnvironment(file); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// selectReleases returns the releases that the arguments and -l select from each of the files.
func (f *fileFlags) selectReleases(files []*release.File, names []string) ([][]release.Spec, error) {
	selected, err := f.selection(names).From(files)
	if err != nil {
		return nil, err
	}
	namespace := f.globals.overrides.Context.Namespace
	if namespace == "" {
		return selected, nil
	}
	for _, spec := range slices.Concat(selected...) {
		if spec.Namespace != namespace {
			return nil, fmt.Errorf("%s puts release %s in namespace %s, not in %s; leave out -n, or name the releases that you mean",
				f.config, spec.Name, spec.Namespace, namespace)
		}
	}
	return selected, nil
}

// loadReleases returns the file in one environment, and the releases that are selected from it.
func (f *fileFlags) loadReleases(ctx context.Context, names []string) (*release.File, []release.Spec, error) {
	file, err := f.loadEnvironment(ctx)
	if err != nil {
		return nil, nil, err
	}
	selected, err := f.selectReleases([]*release.File{file}, names)
	if err != nil {
		return nil, nil, err
	}
	return file, selected[0], nil
}

// locateRelease finds a release by its name, for a command that needs no chart. If there is a release file, it gives
// the cluster and the namespace.
func (f *fileFlags) locateRelease(ctx context.Context, name string) (release.Spec, error) {
	hasFile, err := f.hasFile()
	if !hasFile {
		return release.Spec{Name: name, Namespace: f.globals.namespace()}, err
	}
	_, specs, err := f.ignoringLock().loadReleases(ctx, []string{name})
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

// checkHelmContext returns an error if HELM_KUBECONTEXT and the release file name different contexts. The variable may
// be left over in a shell, or Helm may have set it to pass --kube-context to a plugin. Either guess could reach the
// wrong cluster.
func (g *globals) checkHelmContext(file *release.File) error {
	helmContext := os.Getenv("HELM_KUBECONTEXT")
	conflicts := helmContext != "" && file.KubeContext != "" && helmContext != file.KubeContext
	if conflicts && g.overrides.CurrentContext == "" {
		return fmt.Errorf("%s is for the context %s, but HELM_KUBECONTEXT is %s; choose with --kube-context", file.Path(), file.KubeContext, helmContext)
	}
	return nil
}

// useEnvironment makes the file's environment the current one. Later connections use its kubeContext, and its releases
// that have no namespace get the default.
func (g *globals) useEnvironment(file *release.File) error {
	g.fileContext = file.KubeContext
	g.environment = file.Environment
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

// configFlag refuses a second -c. An ordinary string flag would silently ignore the first file.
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
