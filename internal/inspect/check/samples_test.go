package check_test

import (
	"fmt"
	"testing"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// Parts of a pod's spec.
const (
	apart   = `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}`
	blanket = `tolerations: [{operator: Exists}]`
)

// workload has pods labelled app=web. spec and pod are fields in flow style.
func workload(kind, name, spec, pod string) string {
	if spec != "" {
		spec += ","
	}
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: %s
metadata: {name: %s}
spec: {%s selector: {matchLabels: {name: %[2]s}}, template: {
  metadata: {labels: {app: web, name: %[2]s}},
  spec: {containers: [{name: c, image: c}], %[4]s}}}
`, kind, name, spec, pod)
}

func deployment(replicas int, pod string) string {
	return workload("Deployment", "web", fmt.Sprint("replicas: ", replicas), pod)
}

func budget(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {selector: {matchLabels: {app: web}}, %s}}\n", name, spec)
}

func parse(t testing.TB, text string) []*manifest.Object {
	t.Helper()
	objects, err := manifest.Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func profile(t testing.TB, name, version string) *topology.Facts {
	t.Helper()
	facts, err := topology.Load(name, version)
	if err != nil {
		t.Fatal(err)
	}
	return facts
}
