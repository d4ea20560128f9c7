package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/topology"
)

const (
	kubeVersion = "1.34.0"
	// worstShown is how many of the render row's worst ratios are shown, once measured with five times the runs.
	worstShown = 8
)

// render takes each chart of the corpus with its default values.
func (b *bench) render(ctx context.Context) error {
	paths := map[string]string{fleet.name: fleet.path}
	if b.corpus != "" {
		manifests, _ := filepath.Glob(filepath.Join(b.corpus, "*", "Chart.yaml"))
		for _, manifest := range manifests {
			paths[filepath.Base(filepath.Dir(manifest))] = filepath.Dir(manifest)
		}
	}
	measure := func(name string, runs int) (comparison, error) {
		return b.sideBySide(name, runs, func(t tool) (sample, error) {
			return b.time(ctx, t, t.verb("render", "template"), "app", paths[name], "--kube-version", kubeVersion)
		})
	}
	if _, err := measure(fleet.name, 1); err != nil { // This brings the programs into the page cache.
		return err
	}

	var all []comparison
	for name, path := range paths {
		if !strings.Contains(name, b.only) {
			continue
		}
		c, err := measure(name, b.runs)
		if err == nil {
			all = append(all, c)
			continue
		}
		for _, helm := range b.tools[helm3:] {
			if _, refused := b.time(ctx, helm, "template", "app", path, "--kube-version", kubeVersion); refused != nil {
				err = ctx.Err()
			}
		}
		if err != nil {
			return err
		}
		log.Printf("%s is left out, as Helm does not render it with its defaults", name)
	}
	if len(all) == 0 {
		return fmt.Errorf("no chart's name holds %q", b.only)
	}

	r, names := &b.report, slices.Sorted(maps.Keys(paths))
	r.targets = append(r.targets, target{work: fmt.Sprintf("render, mean of %d charts", len(all)), measured: meanSpeedup(all), goal: 2})
	if heldOut := slices.DeleteFunc(slices.Clone(all), func(c comparison) bool { return isTunedOn(c.name, names) }); len(heldOut) > 0 {
		r.targets = append(r.targets, target{work: fmt.Sprintf("render, mean of the %d not tuned on", len(heldOut)), measured: meanSpeedup(heldOut), goal: 2})
	}

	// The worst of so many would be the noisiest, and the time of an RSA key is mostly luck. The means are
	// taken before this, since retaking only bad figures would flatter them.
	for again := map[string]bool{}; ; {
		slices.SortFunc(all, bySpeedup)
		i := slices.IndexFunc(all[:min(len(all), worstShown)], func(c comparison) bool { return !again[c.name] })
		if i < 0 {
			break
		}
		var err error
		if all[i], err = measure(all[i].name, 5*b.runs); err != nil {
			return err
		}
		again[all[i].name] = true
	}
	var shown []comparison
	for i, c := range all {
		if i < worstShown || slices.ContainsFunc(b.workloads(), func(w workload) bool { return w.name == c.name }) {
			shown = append(shown, c)
		}
	}
	r.compared = append(r.compared, all...)
	r.tables = append(r.tables, comparisonTable("render: the worst ratios, and the charts that are applied below", shown))
	r.targets = append(r.targets, target{work: "render, worst chart", measured: all[0].speedup(), goal: 1.5})
	return nil
}

// isTunedOn is true of every other chart of the corpus, and of those that were profiled for being the slowest.
// Profile no other without adding it here.
func isTunedOn(name string, sorted []string) bool {
	corpus := slices.DeleteFunc(slices.Clone(sorted), func(name string) bool { return name == fleet.name })
	return slices.Index(corpus, name)%2 == 0 || slices.Contains([]string{
		fleet.name, "bitnami-appsmith", "bitnami-cilium", "bitnami-dremio", "bitnami-envoy-gateway", "bitnami-parse",
		"prom-kube-state-metrics", "prom-prometheus-redis-exporter",
	}, name)
}

// golden compares twelve cases, six profiles at two versions, whose values depend on the profile.
func (b *bench) golden(ctx context.Context) error {
	var all []comparison
	for _, w := range b.workloads() {
		if w.replicas == "" {
			continue
		}
		file, err := b.goldenFile(w)
		if err != nil {
			return err
		}
		if _, err := b.time(ctx, b.tools[ours], "golden", "-c", file, "--update"); err != nil {
			return err
		}
		c, err := b.sideBySide(w.name, 1, func(t tool) (sample, error) {
			if t.isHelm {
				return b.templateLoop(ctx, t, w)
			}
			return b.repeat(func() (sample, error) { return b.time(ctx, t, "golden", "-c", file) })
		})
		if err != nil {
			return err
		}
		all = append(all, c)
	}
	b.report.addComparisons("golden, 12 cases", 5, all)
	return nil
}

func goldenVersions() []string { return []string{"1.30", "1.34"} }

func (b *bench) goldenFile(w workload) (string, error) {
	values := "{{ .Topology.controlPlane.replicas }}"
	for _, key := range slices.Backward(strings.Split(w.replicas, ".")) {
		values = fmt.Sprintf("{ %s: %s }", key, values)
	}
	template := filepath.Join(b.dir, w.name+".yaml.gotmpl")
	if err := os.WriteFile(template, []byte(values), 0o600); err != nil {
		return "", err
	}
	return b.releaseFile(w, fmt.Sprintf("values: [%q]", template), fmt.Sprintf("golden: {dir: golden-%s, topologies: [%s], kubeVersions: [%s]}",
		w.name, strings.Join(topology.Profiles(), ", "), strings.Join(goldenVersions(), ", ")))
}

// templateLoop only renders the cases. Comparing them with files would come on top.
func (b *bench) templateLoop(ctx context.Context, helm tool, w workload) (total sample, err error) {
	for _, profile := range topology.Profiles() {
		for _, version := range goldenVersions() {
			facts, err := topology.Load(profile, version)
			if err != nil {
				return total, err
			}
			s, err := b.time(ctx, helm, "template", "app", w.path, "--kube-version", facts.KubeVersion,
				"--set", fmt.Sprint(w.replicas, "=", facts.ControlPlane.Replicas))
			if err != nil {
				return total, err
			}
			total = sample{wall: total.wall + s.wall, cpu: total.cpu + s.cpu, memory: max(total.memory, s.memory)}
		}
	}
	return total, nil
}
