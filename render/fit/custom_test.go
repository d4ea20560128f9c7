package fit_test

import (
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

func TestCustomResourcesPassCheckOnceFitted(t *testing.T) {
	crds := parse(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: fleets.a.example},
 spec: {group: a.example, scope: Namespaced, names: {kind: Fleet, plural: fleets}, versions: [{name: v1, served: true,
   subresources: {scale: {specReplicasPath: .spec.size}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	const (
		fleet      = "{apiVersion: a.example/v1, kind: Fleet, metadata: {name: web}, spec: {size: 1"
		template   = ", template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, args: [--leader-elect]}]}}"
		prometheus = "{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: web}, spec: {podMetadata: {labels: {app: web}}, "
		sharded    = prometheus + "shards: 2, replicas: 2, tolerations: [{operator: Exists}], " + apart + "}}\n"
	)
	firstShard := strings.Replace(budget("maxUnavailable: 1"), "app: web", `operator.prometheus.io/shard: "0"`, 1)
	for name, c := range map[string]struct {
		manifests, rule, field string
		// count and budgets are those on several zones.
		count, budgets int
	}{
		"shards under one budget":  {sharded + budget("minAvailable: 4"), "disruption,evictable=Prometheus/*", "replicas", 2, 1},
		"shards with no budget":    {sharded, "disruption,evictable=Prometheus/*", "replicas", 2, 1},
		"one shard with a budget":  {sharded + firstShard, "disruption,evictable=Prometheus/*", "replicas", 2, 2},
		"a wildcard leaves state":  {prometheus + "replicas: 1, storage: {}}}", "replicas=Prometheus/*", "replicas", 1, 0},
		"a name forces it":         {prometheus + "replicas: 1, storage: {}}}", "replicas=Prometheus/web", "replicas", 2, 1},
		"a template with evidence": {fleet + template + "}}", "replicas=Fleet/*", "size", 2, 1},
		"unknown pods":             {fleet + "}}", "replicas=Fleet/*", "size", 1, 0},
		"unknown pods, by name":    {fleet + "}}", "replicas=Fleet/web", "size", 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			rule, err := fit.ParseFlag(c.rule)
			if err != nil {
				t.Fatal(err)
			}
			for _, profile := range topology.Profiles() {
				facts, err := topology.Load(profile, "")
				if err != nil {
					t.Fatal(err)
				}
				fitted, err := fit.Apply(parse(t, c.manifests), []fit.Rule{rule}, fit.Cluster{Facts: facts, CRD: fit.Among(crds)})
				if err != nil {
					t.Fatal(err)
				}
				if findings, err := check.Run(fitted, facts, check.Options{CRDs: crds}); err != nil || len(findings) > 0 {
					t.Errorf("on %s: %+v, %v", profile, findings, err)
				}
				for _, o := range fitted {
					count := o.Field("spec", c.field)
					if profile == "MultiZone" && o.GetKind() != "PodDisruptionBudget" && (count != int64(c.count) || len(fitted) != c.budgets+1) {
						t.Errorf("got a count of %v and %d budgets", count, len(fitted)-1)
					}
				}
			}
		})
	}
}
