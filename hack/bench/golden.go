package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/topology"
)

// timeGolden compares one chart with twelve golden files: six profiles at two versions of Kubernetes. The chart's
// replica count depends on the profile.
func (b *bench) timeGolden(ctx context.Context) error {
	var all []comparison
	for _, c := range b.wellKnownCharts() {
		if c.replicasKey == "" {
			continue
		}
		file, err := b.writeGoldenProject(c)
		if err != nil {
			return err
		}
		if err := b.runUntimed(ctx, b.tools[topoform].args("golden", "-c", file, "--update")); err != nil {
			return err
		}
		compared, err := b.compare(c.name, 1, func(t tool) (sample, error) {
			if t.isHelm {
				return b.timeTemplateLoop(ctx, t, c)
			}
			return b.repeat(func() (sample, error) { return b.time(ctx, t.args("golden", "-c", file)) })
		})
		if err != nil {
			return err
		}
		all = append(all, compared)
	}
	b.report.addComparisons("Compare one chart with 12 golden files", 5, all)
	return nil
}

func goldenVersions() []string { return []string{"1.30", "1.34"} }

// writeGoldenProject returns the path of a release file for the chart.
func (b *bench) writeGoldenProject(c chart) (string, error) {
	values := "{{ .Topology.controlPlane.replicas }}"
	for _, key := range slices.Backward(strings.Split(c.replicasKey, ".")) {
		values = fmt.Sprintf("{ %s: %s }", key, values)
	}
	dir := "golden-" + c.name
	template, err := b.writeFile(filepath.Join(dir, "values.yaml.gotmpl"), []byte(values))
	if err != nil {
		return "", err
	}
	path, err := filepath.Abs(c.path)
	if err != nil {
		return "", err
	}
	return b.writeYAML(filepath.Join(dir, "topoform.yaml"), mapping{
		"releases": []mapping{{"name": "app", "chart": path, "values": []string{template}}},
		"golden":   mapping{"topologies": topology.Profiles(), "kubeVersions": goldenVersions()},
	})
}

// timeTemplateLoop only renders the twelve cases. A user of Helm would have to compare them with files as well.
func (b *bench) timeTemplateLoop(ctx context.Context, helm tool, c chart) (sample, error) {
	var total sample
	for _, profile := range topology.Profiles() {
		for _, version := range goldenVersions() {
			facts, err := topology.Load(profile, version)
			if err != nil {
				return sample{}, err
			}
			replicas := fmt.Sprint(c.replicasKey, "=", facts.ControlPlane.Replicas)
			s, err := b.time(ctx, helm.args("template", "app", c.path, "--kube-version", facts.KubeVersion, "--set", replicas))
			if err != nil {
				return sample{}, err
			}
			total = total.plus(s)
		}
	}
	return total, nil
}
