package workload_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

func TestTheIndexFindsWhatTryingEveryPairWould(t *testing.T) {
	var (
		namespace = rapid.SampledFrom([]string{"one", "two"})
		labels    = rapid.SampledFrom([]string{"{}", "{a: x}", "{a: z}", "{a: x, b: x}", "{b: z}"})
		reach     = rapid.SampledFrom([]string{"", "namespaces: [one],", "namespaceSelector: {},"})
		selector  = rapid.SampledFrom([]string{
			"null", "{}", "{matchLabels: {a: x}}", "{matchLabels: {a: x, b: x}}", "{matchExpressions: [{key: b, operator: Exists}]}",
			"{matchExpressions: [{key: a, operator: In, values: [x, z]}]}", "{matchExpressions: [{key: a, operator: NotIn, values: [x]}]}",
		})
	)
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		for i := range 6 {
			fmt.Fprintf(&text, `---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b%d, namespace: %s}, spec: {selector: %s}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: w%[1]d, namespace: %[4]s}, spec: {template: {metadata: {labels: %s}, spec: {
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{%s topologyKey: kubernetes.io/hostname, labelSelector: %s}]}}}}}}
`, i, namespace.Draw(t, ""), selector.Draw(t, ""), namespace.Draw(t, ""), labels.Draw(t, ""), reach.Draw(t, ""), selector.Draw(t, ""))
		}
		objects, err := manifest.Parse("test.yaml", []byte(text.String()))
		if err != nil {
			t.Fatal(err)
		}
		set, err := workload.Read(objects, "")
		if err != nil {
			t.Fatal(err)
		}
		nearby, node := set.AntiAffinityNeighbors(), workload.Domain{Key: corev1.LabelHostname}
		for _, w := range set.Workloads {
			for _, budget := range set.Budgets {
				if covers := budget.Covers(w); covers != slices.Contains(set.BudgetsOf(w), budget) || covers != slices.Contains(set.CoveredBy(budget), w) {
					t.Errorf("the index is wrong about %s and %s", budget.ID(), w.ID())
				}
			}
			for _, other := range set.Workloads {
				if (w.Excludes(other, node) || other.Excludes(w, node)) && !slices.Contains(nearby(w), other) {
					t.Errorf("%s is not found from %s", other.ID(), w.ID())
				}
			}
		}
	})
}
