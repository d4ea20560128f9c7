package main

import (
	"context"

	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// commands times those that have no target of their own, on an installed fleet.
func (b *bench) commands(ctx context.Context) error {
	namespace, err := b.namespace(ctx)
	if err != nil {
		return err
	}
	if _, err := b.time(ctx, b.tools[ours], fleet.args("apply", namespace)...); err != nil {
		return err
	}
	t := soloTable("other commands, on fleet")
	for _, args := range [][]string{{"version"}, {"detect"}, {"check", "app", fleet.path}, {"status", "app"}, {"history", "app"}} {
		s, err := b.repeat(func() (sample, error) { return b.count(ctx, b.tools[ours], append(args, "-n", namespace)...) })
		if err != nil {
			return err
		}
		t.addSolo(args[0], s)
	}
	b.report.tables = append(b.report.tables, t)
	return nil
}

// api times the Go packages as a long-running caller has them: connected, and with the chart loaded.
func (b *bench) api(ctx context.Context) error {
	namespace, err := b.namespace(ctx)
	if err != nil {
		return err
	}
	spec := release.Spec{Name: "app", Namespace: namespace, Chart: fleet.path, Wait: new(false)}
	client := b.cluster.Client
	runner := &release.Runner{Cluster: client}
	prepared, err := release.Prepare(ctx, spec)
	if err != nil {
		return err
	}
	if _, err := runner.Apply(ctx, prepared, release.ApplyOptions{}); err != nil {
		return err
	}
	served, err := client.Discover(ctx)
	if err != nil {
		return err
	}
	everything := topology.Options{Namespace: namespace, Need: topology.NeedSupport}

	t := table{title: "the Go API, on fleet", header: []string{"", "time"}}
	for _, call := range []struct {
		name string
		work func() error
	}{
		{"Client.Discover", func() error { return failure(client.Discover(ctx)) }},
		{"topology.Detect", func() error { return failure(topology.Detect(ctx, client, served, everything)) }},
		{"release.Prepare", func() error { return failure(release.Prepare(ctx, spec)) }},
		{"Prepared.Render", func() error { return failure(prepared.Render(ctx, render.Environment{})) }},
		{"Runner.Apply, nothing changed", func() error { return failure(runner.Apply(ctx, prepared, release.ApplyOptions{})) }},
		{"Runner.Status", func() error { return failure(runner.Status(ctx, namespace, spec.Name)) }},
	} {
		s, err := b.repeat(func() (sample, error) { return inProcess(call.work) })
		if err != nil {
			return err
		}
		t.rows = append(t.rows, []string{call.name, duration(s.wall)})
	}
	b.report.tables = append(b.report.tables, t)
	return nil
}

func failure[T any](_ T, err error) error { return err }
