package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/kube/kubeapi"
)

const (
	releasesPerEnvironment = 30
	manyEnvironments       = 50
	fewEnvironments        = 5
	// sampledEnvironments is how many environments helmfile renders. Its time is scaled up from those.
	sampledEnvironments = 5
)

// environment is one cluster of a generated estate. Its properties repeat with different periods, so that few
// clusters agree in all of them.
type environment struct {
	name, tier, region string
	kubeVersion        string
	// workers is 1 for a single-node cluster.
	workers int
	zones   []string
	// addOnAPIs are served in addition to the APIs of Kubernetes itself.
	addOnAPIs []string
}

func newEnvironment(index int) environment {
	e := environment{
		name:        fmt.Sprintf("cluster-%02d", index),
		tier:        []string{"production", "staging", "production", "development", "edge"}[index%5],
		region:      []string{"north", "west", "east"}[index%3],
		kubeVersion: []string{"v1.34.3", "v1.33.4", "v1.32.3", "v1.31.4"}[index%4],
		workers:     3 + index,
		addOnAPIs:   []string{fmt.Sprintf("team-%d.example.com/v1/Widget", index)},
	}
	switch e.tier {
	case "production":
		e.zones = []string{e.region + "-a", e.region + "-b", e.region + "-c"}
	case "edge":
		e.workers = 1
	}
	if e.tier != "edge" {
		e.addOnAPIs = append(e.addOnAPIs, "monitoring.coreos.com/v1/ServiceMonitor", "cert-manager.io/v1/Certificate")
	}
	if index%7 < 3 {
		e.addOnAPIs = append(e.addOnAPIs, "gateway.networking.k8s.io/v1/HTTPRoute")
	}
	for _, kind := range slices.Clone(e.addOnAPIs) {
		e.addOnAPIs = append(e.addOnAPIs, kind[:strings.LastIndex(kind, "/")])
	}
	return e
}

// facts returns the environment's facts file.
func (e environment) facts() mapping {
	controlPlane := mapping{"mode": "HighlyAvailable", "nodes": 3, "zones": e.zones}
	workers := mapping{"mode": "HighlyAvailable", "nodes": e.workers, "zones": e.zones}
	if e.workers == 1 {
		controlPlane = mapping{"mode": "SingleReplica", "nodes": 1}
		workers = controlPlane
	}
	return mapping{
		"kubeVersion":  e.kubeVersion,
		"controlPlane": controlPlane,
		"workers":      workers,
		"apiVersions":  slices.Concat(kubeapi.Defaults(e.kubeVersion), e.addOnAPIs),
	}
}

func (e environment) values() mapping {
	return mapping{"tier": e.tier, "region": e.region, "domain": e.name + ".example.com"}
}

// valuesTemplate returns the values of the release with that index. Each release takes its replica count from the
// cluster. A third of the releases also take the tier and region, and another third take the domain, which is
// different in every environment.
func valuesTemplate(c chart, index int, replicas string) []byte {
	var text strings.Builder
	if c.replicasKey != "" {
		fmt.Fprintf(&text, "%s: {{ %s }}\n", c.replicasKey, replicas)
	}
	fmt.Fprintf(&text, "%s:\n  example.com/owner: platform\n", c.annotationsKey)
	for _, key := range [][]string{nil, {"tier", "region"}, {"domain"}}[index%3] {
		fmt.Fprintf(&text, "  example.com/%s: {{ .Environment.Values.%[1]s }}\n", key)
	}
	return []byte(text.String())
}

// timeEnvironments runs golden and check on a file of many releases and environments, beside a loop of
// `helmfile template`. It also runs them on a tenth of the environments, to show whether their memory grows.
func (b *bench) timeEnvironments(ctx context.Context) error {
	charts, err := b.chooseConfigurable(ctx, releasesPerEnvironment)
	if err != nil {
		return err
	}
	commands := [][]string{{"golden", "--update"}, {"golden"}, {"check"}}
	few, err := b.timeOnEnvironments(ctx, commands, charts, fewEnvironments)
	if err != nil {
		return err
	}
	many, err := b.timeOnEnvironments(ctx, commands, charts, manyEnvironments)
	if err != nil {
		return err
	}
	loop, err := b.timeHelmfileLoop(ctx, charts)
	if err != nil {
		return err
	}

	r := &b.report
	growth := table{
		title:  fmt.Sprintf("%d releases in %d and in %d environments", len(charts), fewEnvironments, manyEnvironments),
		header: []string{"Command", "Time", "Peak memory"},
	}
	var worstGrowth float64
	for i, command := range commands {
		name := "`" + strings.Join(command, " ") + "`"
		growth.addRow(name, duration(few[i].wall)+", "+duration(many[i].wall), mebibytes(few[i].memory)+", "+mebibytes(many[i].memory))
		worstGrowth = max(worstGrowth, float64(many[i].memory)/float64(few[i].memory))
		if !slices.Contains(command, "--update") {
			loop.name = fmt.Sprintf("Run %s on %d releases in %d environments", name, len(charts), manyEnvironments)
			loop.samples[topoform] = many[i]
			r.addAgainstHelmfile(loop, 100)
		}
	}
	r.addTable(growth)
	r.addCost("Peak memory for ten times the environments, worst command", worstGrowth, 1.2)
	r.addEstateNote(fmt.Sprintf("The rows on environments are single runs. helmfile rendered %d of the %d environments, and its time is multiplied by %d.",
		sampledEnvironments, manyEnvironments, manyEnvironments/sampledEnvironments))
	return nil
}

// timeOnEnvironments runs each of topoform's commands once. They take seconds, so one run is steady enough.
func (b *bench) timeOnEnvironments(ctx context.Context, commands [][]string, charts []chart, count int) ([]sample, error) {
	environments := mapping{}
	dir := fmt.Sprintf("environments-%d", count)
	for i := range count {
		e := newEnvironment(i)
		facts, err := b.writeYAML(filepath.Join(dir, "facts", e.name+".yaml"), e.facts())
		if err != nil {
			return nil, err
		}
		environments[e.name] = mapping{"facts": facts, "values": e.values()}
	}
	file, err := b.writeEnvironmentsFile(filepath.Join(dir, "topoform.yaml"), environments, charts, ".Topology.workers.replicas")
	if err != nil {
		return nil, err
	}
	var samples []sample
	for _, command := range commands {
		s, err := b.time(ctx, append(b.tools[topoform].args(command...), "-c", file))
		if err != nil {
			return nil, err
		}
		samples = append(samples, s)
	}
	return samples, nil
}

// timeHelmfileLoop estimates the time of `helmfile template` for every environment, from a sample of them. The loop
// only renders; it compares and checks nothing. helmfile knows no facts, so it gets the replica count as a value, and
// the version and the APIs as flags.
func (b *bench) timeHelmfileLoop(ctx context.Context, charts []chart) (comparison, error) {
	peer, err := b.findHelmfile(ctx)
	if err != nil {
		return comparison{}, err
	}
	environments := mapping{}
	for i := range sampledEnvironments {
		e := newEnvironment(i)
		environments[e.name] = mapping{"values": []mapping{e.values(), {"replicas": min(e.workers, 2)}}}
	}
	file, err := b.writeEnvironmentsFile("environments-helmfile/helmfile.yaml", environments, charts, ".Environment.Values.replicas")
	if err != nil {
		return comparison{}, err
	}

	var loop comparison
	for i := range sampledEnvironments {
		e := newEnvironment(i)
		for _, helm := range []int{helm3, helm4} {
			s, err := b.time(ctx, peer.args(b.tools[helm], file, "--environment", e.name, "template",
				"--kube-version", e.kubeVersion, "--args=--api-versions="+strings.Join(e.addOnAPIs, ",")))
			if err != nil {
				return comparison{}, err
			}
			const scale = manyEnvironments / sampledEnvironments
			loop.samples[helm] = loop.samples[helm].plus(sample{wall: s.wall * scale, cpu: s.cpu * scale, memory: s.memory})
		}
	}
	return loop, nil
}

// writeEnvironmentsFile writes a release file or a helmfile, and the releases' templates of values beside it. The two
// formats agree on the keys of a release. replicas is the expression that gives a template the replica count.
func (b *bench) writeEnvironmentsFile(name string, environments mapping, charts []chart, replicas string) (string, error) {
	var releases []mapping
	for i, c := range charts {
		values, err := b.writeFile(filepath.Join(filepath.Dir(name), "values", c.name+".yaml.gotmpl"), valuesTemplate(c, i, replicas))
		if err != nil {
			return "", err
		}
		releases = append(releases, mapping{"name": releaseName(i), "namespace": releaseName(i), "chart": c.path, "values": []string{values}})
	}
	if filepath.Base(name) != "helmfile.yaml" {
		return b.writeYAML(name, mapping{"environments": environments, "releases": releases})
	}
	// helmfile wants the environments in a document of their own.
	return b.writeYAML(name, mapping{"environments": environments}, mapping{"releases": releases})
}
