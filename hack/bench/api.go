package main

import (
	"context"

	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// timeAPI times the Go packages as a long-running program uses them: already connected, and with the chart loaded.
func (b *bench) timeAPI(ctx context.Context) error {
	namespace, err := b.createNamespace(ctx)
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

	t := table{title: "The Go API, on fleet", header: []string{"Call", "Time"}}
	for _, call := range []struct {
		name string
		work func() error
	}{
		{"Client.Discover", func() error { return errorOf(client.Discover(ctx)) }},
		{"topology.Detect", func() error { return errorOf(topology.Detect(ctx, client, served, everything)) }},
		{"release.Prepare", func() error { return errorOf(release.Prepare(ctx, spec)) }},
		{"Prepared.Render", func() error { return errorOf(prepared.Render(ctx, render.Environment{})) }},
		{"Runner.Apply, nothing changed", func() error { return errorOf(runner.Apply(ctx, prepared, release.ApplyOptions{})) }},
		{"Runner.Status", func() error { return errorOf(runner.Status(ctx, namespace, spec.Name)) }},
	} {
		s, err := b.repeat(func() (sample, error) { return timeInProcess(call.work) })
		if err != nil {
			return err
		}
		t.addRow(call.name, duration(s.wall))
	}
	b.report.addTable(t)
	return nil
}

func errorOf[T any](_ T, err error) error { return err }
