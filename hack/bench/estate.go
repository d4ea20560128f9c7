package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// estateSize is the number of charts in the release file of the estate rows.
const estateSize = 12

// timeEstateRender renders a release file of public charts, beside `helmfile template`.
func (b *bench) timeEstateRender(ctx context.Context) error {
	peer, err := b.findHelmfile(ctx)
	if err != nil {
		return err
	}
	charts, err := b.chooseInstallable(ctx, estateSize)
	if err != nil {
		return err
	}
	render := func(t tool) (sample, error) {
		file, err := b.writeEstate(t, charts, "default")
		if err != nil {
			return sample{}, err
		}
		if t.isHelm {
			return b.time(ctx, peer.args(t, file, "template", "--kube-version", kubeVersion))
		}
		return b.time(ctx, t.args("render", "-c", file, "--kube-version", kubeVersion))
	}
	if _, err := b.compare("", 1, render); err != nil { // This brings the programs and charts into the page cache.
		return err
	}
	compared, err := b.compare(fmt.Sprintf("Render %d charts", estateSize), b.runs, render)
	if err != nil {
		return err
	}
	b.report.addAgainstHelmfile(compared, 15)
	b.report.addEstateNote(fmt.Sprintf("The %d charts are %s.", estateSize, chartNames(charts)))
	return nil
}

// timeEstateApply applies the same release file twice, beside `helmfile sync`. An unrelated CRD arrives in between.
func (b *bench) timeEstateApply(ctx context.Context) error {
	peer, err := b.findHelmfile(ctx)
	if err != nil {
		return err
	}
	charts, err := b.chooseInstallable(ctx, estateSize)
	if err != nil {
		return err
	}
	steps, err := b.compareSteps("", b.runs, func(t tool) ([]sample, error) { return b.applyEstateTwice(ctx, peer, t, charts) })
	if err != nil {
		return err
	}
	first, second := steps[0], steps[1]
	first.name = fmt.Sprintf("Apply %d charts for the first time", estateSize)
	second.name = fmt.Sprintf("Apply %d unchanged charts after a new CRD", estateSize)
	b.report.addAgainstHelmfile(first, 5)
	b.report.addAgainstHelmfile(second, 40)
	b.report.addEstateNote(fmt.Sprintf("The %d charts are %s.", estateSize, chartNames(charts)))
	return nil
}

func (b *bench) applyEstateTwice(ctx context.Context, peer helmfile, t tool, charts []chart) ([]sample, error) {
	namespace, err := b.createNamespace(ctx)
	if err != nil {
		return nil, err
	}
	file, err := b.writeEstate(t, charts, namespace)
	if err != nil {
		return nil, err
	}
	apply := t.args("apply", "-c", file, "--wait=false", "--no-hooks")
	uninstall := t.args("delete", "-c", file, "--all", "--wait=false", "--no-hooks")
	if t.isHelm {
		apply = peer.args(t, file, "sync", "--sync-args=--no-hooks")
		uninstall = t.args("uninstall", "-n", namespace, "--wait=false", "--no-hooks")
		for i := range charts {
			uninstall = append(uninstall, releaseName(i))
		}
	}

	first, err := b.timeWithRequests(ctx, apply)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(charts, func(c chart) bool { return c.hasCRDs }) {
		time.Sleep(afterChartCRDs)
	}
	if err := b.addUnrelatedCRD(ctx); err != nil {
		return nil, err
	}
	second, err := b.timeWithRequests(ctx, apply)
	if err != nil {
		return nil, err
	}
	if err := b.runUntimed(ctx, uninstall); err != nil {
		return nil, err
	}
	return []sample{first, second}, b.removeCRDs(ctx)
}

// writeEstate writes the tool's file of releases: a release file for topoform, or a helmfile for Helm.
func (b *bench) writeEstate(t tool, charts []chart, namespace string) (string, error) {
	var releases []mapping
	for i, c := range charts {
		releases = append(releases, mapping{"name": releaseName(i), "namespace": namespace, "chart": c.path})
	}
	if t.isHelm {
		return b.writeYAML("estate/helmfile.yaml", mapping{"releases": releases, "helmDefaults": mapping{"createNamespace": false}})
	}
	return b.writeYAML("estate/topoform.yaml", mapping{"releases": releases})
}

// releaseName is short, because charts build the names of objects from it and cut those at 63 characters.
func releaseName(index int) string {
	return fmt.Sprintf("app%02d", index)
}
