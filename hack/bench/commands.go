package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/topoform/topoform/internal/testing/testregistry"
)

// commandInput is the size of the inputs of the commands row.
type commandInput struct {
	// apps is the size of the one release. Each app has five objects.
	apps int
	// releases is the size of the release file. Each release has two apps.
	releases int
}

// namedCommand is a step of a scenario. A step without a name only prepares for the next one, and is not reported.
type namedCommand struct {
	name        string
	commandLine []string
}

// timeCommands times the commands that have no peer, on a small input and on one that is ten times as large.
func (b *bench) timeCommands(ctx context.Context) error {
	registry := testregistry.Launch()
	defer registry.Close()
	helm := b.tools[helm4]
	if err := b.runUntimed(ctx, helm.args("package", fleet.path, "--destination", b.dir)); err != nil {
		return err
	}
	archive := filepath.Join(b.dir, "fleet-1.0.0.tgz")
	if err := b.runUntimed(ctx, helm.args("push", archive, registry.Address("charts"), "--plain-http")); err != nil {
		return err
	}

	small, large := commandInput{apps: 10, releases: 5}, commandInput{apps: 100, releases: 50}
	for _, scenario := range []struct {
		title string
		steps func(commandInput) ([]namedCommand, error)
	}{
		{
			fmt.Sprintf("Other commands, on a release of %d and of %d objects", 5*small.apps, 5*large.apps),
			func(input commandInput) ([]namedCommand, error) { return b.releaseCommands(ctx, input) },
		},
		{
			fmt.Sprintf("Other commands, on a file of %d and of %d releases", small.releases, large.releases),
			func(input commandInput) ([]namedCommand, error) { return b.fileCommands(ctx, input, registry) },
		},
	} {
		steps, onSmall, err := b.timeScenario(ctx, func() ([]namedCommand, error) { return scenario.steps(small) })
		if err != nil {
			return err
		}
		_, onLarge, err := b.timeScenario(ctx, func() ([]namedCommand, error) { return scenario.steps(large) })
		if err != nil {
			return err
		}
		t := growthTable(scenario.title)
		for i, step := range steps {
			if step.name != "" {
				t.addGrowth("`"+step.name+"`", onSmall[i], onLarge[i])
			}
		}
		b.report.addTable(t)
	}
	return nil
}

// timeScenario returns the steps of a scenario and the median of each. prepare gives each run new inputs.
func (b *bench) timeScenario(ctx context.Context, prepare func() ([]namedCommand, error)) (steps []namedCommand, medians []sample, err error) {
	medians, err = b.repeatSteps(func() ([]sample, error) {
		steps, err = prepare()
		if err != nil {
			return nil, err
		}
		var commandLines [][]string
		for _, step := range steps {
			commandLines = append(commandLines, step.commandLine)
		}
		return b.timeInOrder(ctx, commandLines)
	})
	return steps, medians, err
}

// releaseCommands follows one release through its life, then to Helm, and back again.
func (b *bench) releaseCommands(ctx context.Context, input commandInput) ([]namedCommand, error) {
	namespace, err := b.createNamespace(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(b.dir, "commands-")
	if err != nil {
		return nil, err
	}
	size := []string{"--set", fmt.Sprintf("apps=%d,test=true", input.apps)}
	ours, helm := b.tools[topoform], b.tools[helm4]
	onRelease := func(args ...string) []string { return append(ours.args(args...), "-n", namespace) }
	onChart := func(verb string, flags ...string) []string {
		return slices.Concat(onRelease(verb, "app", fleet.path), size, flags)
	}
	return []namedCommand{
		{"version", ours.args("version")},
		{"detect", onRelease("detect")},
		{"check", onChart("check")},
		{"diff --against", onChart("diff", "--against", "SingleReplica", "--topology", "MultiZone")},
		{"adapt", onChart("adapt", "--output-dir", filepath.Join(dir, "adapted"))},
		{"rbac", onChart("rbac")},
		{"", onChart("apply", "--wait=false")},
		{"status", onRelease("status", "app")},
		{"get values", onRelease("get", "values", "app")},
		{"get manifest", onRelease("get", "manifest", "app")},
		{"test", onRelease("test", "app")},
		{"", onChart("apply", "--set", fleet.editKey+"=second", "--wait=false")},
		{"history", onRelease("history", "app")},
		{"rollback", onRelease("rollback", "app", "--wait=false")},
		{"suspend", onRelease("suspend", "app")},
		{"resume", onRelease("resume", "app")},
		{"leave", onRelease("leave", "app")},
		{"", helm.upgrade(fleet, namespace, append(size, "--install")...)},
		{"import", onRelease("import", "--output-dir", filepath.Join(dir, "imported"))},
		{"apply --adopt", onChart("apply", "--adopt", "--wait=false")},
	}, nil
}

// fileCommands works on a release file whose chart is in a registry.
func (b *bench) fileCommands(ctx context.Context, input commandInput, registry *testregistry.Registry) ([]namedCommand, error) {
	namespace, err := b.createNamespace(ctx)
	if err != nil {
		return nil, err
	}
	var releases []mapping
	for i := range input.releases {
		releases = append(releases, mapping{"name": releaseName(i)})
	}
	file, err := b.writeYAML(filepath.Join(namespace, "topoform.yaml"), mapping{
		"releases": releases,
		"defaults": mapping{
			"chart": registry.Address("charts/fleet"), "version": "^1", "plainHTTP": true,
			"namespace": namespace, "set": []string{"apps=2"}, "wait": false,
		},
	})
	if err != nil {
		return nil, err
	}
	onFile := func(args ...string) []string { return append(b.tools[topoform].args(args...), "-c", file) }
	return []namedCommand{
		{"lock", onFile("lock")},
		{"lock --outdated", onFile("lock", "--outdated")},
		{"push", onFile("push", registry.Address("bundles/"+namespace+":latest"), "--plain-http")},
		{"render --gitops", onFile("render", "--gitops", "--output-dir", filepath.Join(filepath.Dir(file), "manifests"))},
		{"rbac", onFile("rbac")},
		{"apply", onFile("apply")},
		{"diff", onFile("diff")},
		{"status", onFile("status")},
		{"delete --all", onFile("delete", "--all", "--wait=false")},
	}, nil
}
