package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
)

// kubeVersion is the version of the control plane, and the one that offline renders assume.
const kubeVersion = "1.34.0"

// chart is a chart in a local directory.
type chart struct {
	name, path string
	// editKey is the key of a value that changes one object. Only the charts of the lifecycle row have it.
	editKey string
	// replicasKey is the key of a replica count, if the chart has one.
	replicasKey string
	// annotationsKey is the key of a map of annotations. Only the charts of the environments row have it.
	annotationsKey string
	// hasCRDs means that the apiserver stays busy for a while after a first apply.
	hasCRDs bool
}

// fleet is a generated chart of any size, which needs no corpus.
var fleet = chart{name: "fleet", path: "./hack/bench/fleet", editKey: "edition", replicasKey: "replicas"}

// applyArgs returns the arguments of a command that installs, upgrades or diffs the chart as the release "app".
func (c chart) applyArgs(verb, namespace string, flags ...string) []string {
	return append([]string{verb, "app", c.path, "-n", namespace, "--wait=false", "--no-hooks"}, flags...)
}

// corpusCharts returns every chart of the corpus, in the order of their names.
func (b *bench) corpusCharts() []chart {
	if b.corpus == "" {
		return nil
	}
	var charts []chart
	entries, _ := os.ReadDir(b.corpus)
	for _, entry := range entries {
		path, _ := filepath.Abs(filepath.Join(b.corpus, entry.Name()))
		if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); err == nil {
			charts = append(charts, chart{name: entry.Name(), path: path})
		}
	}
	return charts
}

// wellKnownCharts returns fleet and, if there is a corpus, five charts that many clusters run.
func (b *bench) wellKnownCharts() []chart {
	if b.corpus == "" {
		return []chart{fleet}
	}
	charts := []chart{
		{name: "argo-argo-cd", editKey: "server.service.annotations.edition", replicasKey: "server.replicas", hasCRDs: true},
		{name: "prom-kube-prometheus-stack", editKey: "prometheus.service.annotations.edition", hasCRDs: true},
		{name: "prom-kube-state-metrics", editKey: "service.annotations.edition", replicasKey: "replicas"},
		{name: "prom-prometheus-node-exporter", editKey: "service.annotations.edition"},
		{name: "bitnami-memcached", editKey: "service.annotations.edition"},
	}
	for i := range charts {
		charts[i].path = filepath.Join(b.corpus, charts[i].name)
	}
	return append([]chart{fleet}, charts...)
}

// filterCharts applies the -charts flag.
func (b *bench) filterCharts(charts []chart) ([]chart, error) {
	charts = slices.DeleteFunc(charts, func(c chart) bool { return !strings.Contains(c.name, b.chartFilter) })
	if len(charts) == 0 {
		return nil, fmt.Errorf("none of this row's charts has %q in its name", b.chartFilter)
	}
	return charts, nil
}

// isForTuning reports whether the code may be profiled on a chart. That is true of every other chart of the corpus,
// of the well-known charts, and of a few that were profiled because they were the slowest. Before you profile any
// other chart, add it here.
func (b *bench) isForTuning(c chart, corpus []chart) bool {
	sameName := func(other chart) bool { return other.name == c.name }
	return slices.IndexFunc(corpus, sameName)%2 == 0 ||
		slices.ContainsFunc(b.wellKnownCharts(), sameName) ||
		slices.Contains([]string{
			"bitnami-appsmith", "bitnami-cilium", "bitnami-dremio", "bitnami-envoy-gateway", "bitnami-parse",
			"prom-prometheus-redis-exporter",
		}, c.name)
}

// chooseCharts returns the first n charts that qualify, from the reported part of the corpus or with -tune from the
// other part. The order is that of the SHA-256 of their names, which mixes publishers and sizes, and which nobody
// chose. qualify may fill in the chart's keys.
func (b *bench) chooseCharts(n int, qualify func(chart) (chart, bool)) ([]chart, error) {
	corpus := b.corpusCharts()
	candidates := slices.DeleteFunc(slices.Clone(corpus), func(c chart) bool { return b.isForTuning(c, corpus) != b.tuning })
	slices.SortFunc(candidates, func(a, b chart) int {
		hashA, hashB := sha256.Sum256([]byte(a.name)), sha256.Sum256([]byte(b.name))
		return bytes.Compare(hashA[:], hashB[:])
	})
	var chosen []chart
	for _, candidate := range candidates {
		if c, ok := qualify(candidate); ok {
			chosen = append(chosen, c)
		}
		if len(chosen) == n {
			return chosen, nil
		}
	}
	return nil, fmt.Errorf("this row needs %d charts, but only %d in %s qualify", n, len(chosen), b.corpus)
}

// renderWithHelm reports false for a chart that Helm cannot render, such as a library, a chart with required values,
// or one whose dependencies are missing. Helm fetches nothing here, so no chart that passes needs the network.
func (b *bench) renderWithHelm(ctx context.Context, helm tool, c chart, flags ...string) ([]byte, bool) {
	args := append([]string{"template", "app", c.path, "--kube-version", kubeVersion}, flags...)
	output, err := b.command(ctx, helm.path, args...).Output()
	return output, err == nil
}

// demandsPasswordsOnUpgrade reports whether a chart's notes have Bitnami's check for passwords, which makes
// `helm upgrade` fail with the default values.
func demandsPasswordsOnUpgrade(c chart) bool {
	notes, _ := os.ReadFile(filepath.Join(c.path, "templates", "NOTES.txt"))
	return bytes.Contains(notes, []byte("common.errors.upgrade.passwords.empty"))
}

// chooseInstallable returns n charts that can be installed together, with their default values, on a control plane
// that runs no pods and has no add-ons.
func (b *bench) chooseInstallable(ctx context.Context, n int) ([]chart, error) {
	served := kubeapi.Defaults(kubeVersion)
	definedAPIs := map[string]bool{}
	return b.chooseCharts(n, func(c chart) (chart, bool) {
		output, ok := b.renderWithHelm(ctx, b.tools[helm4], c, "--include-crds", "--no-hooks")
		objects, err := manifest.Parse(c.name, output)
		if !ok || err != nil || len(objects) == 0 {
			return c, false
		}
		ownAPIs := manifest.ServedAPIs(objects)
		needsMore := slices.ContainsFunc(objects, func(o *manifest.Object) bool { return !isInstallable(o, served) })
		sharesCRDs := slices.ContainsFunc(ownAPIs, func(api string) bool { return definedAPIs[api] })
		if needsMore || sharesCRDs || demandsPasswordsOnUpgrade(c) {
			return c, false
		}
		for _, api := range ownAPIs {
			definedAPIs[api] = true
		}
		c.hasCRDs = len(ownAPIs) > 0
		return c, true
	})
}

// isInstallable is false for a custom resource, and for an object that would make the apiserver call a pod.
func isInstallable(o *manifest.Object, served []string) bool {
	callsPod := o.GetKind() == "APIService" || strings.HasSuffix(o.GetKind(), "WebhookConfiguration")
	return !callsPod && slices.Contains(served, o.GetAPIVersion()+"/"+o.GetKind())
}

// chooseConfigurable returns n charts that take annotations under one of the two usual keys, so that an environment's
// values can reach their manifests.
func (b *bench) chooseConfigurable(ctx context.Context, n int) ([]chart, error) {
	const probe = "reaches-the-manifests"
	return b.chooseCharts(n, func(c chart) (chart, bool) {
		var defaults map[string]any
		text, err := os.ReadFile(filepath.Join(c.path, "values.yaml"))
		if err != nil || yaml.Unmarshal(text, &defaults) != nil {
			return c, false
		}
		c.annotationsKey = firstKeyIn(defaults, "podAnnotations", "commonAnnotations")
		c.replicasKey = firstKeyIn(defaults, "replicaCount", "replicas")
		if c.annotationsKey == "" {
			return c, false
		}
		output, ok := b.renderWithHelm(ctx, b.tools[helm4], c, "--set", c.annotationsKey+".probe="+probe)
		return c, ok && bytes.Contains(output, []byte(probe))
	})
}

func firstKeyIn(values map[string]any, keys ...string) string {
	for _, key := range keys {
		if _, found := values[key]; found {
			return key
		}
	}
	return ""
}

func chartNames(charts []chart) string {
	var names []string
	for _, c := range charts {
		names = append(names, c.name)
	}
	return strings.Join(names, ", ")
}
