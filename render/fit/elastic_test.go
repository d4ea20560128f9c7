package fit_test

import (
	"testing"

	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

func TestAnElasticPoolRunsOutOfNoNodes(t *testing.T) {
	for _, elastic := range []bool{false, true} {
		facts, err := topology.Load("HighlyAvailable", "")
		if err != nil {
			t.Fatal(err)
		}
		facts.Workers.Nodes, facts.Workers.Elastic = 1, elastic
		objects := parse(t, deployment("3", apart)+budget("maxUnavailable: 1"))

		findings, err := check.Run(objects, facts, check.Options{})
		if err != nil {
			t.Fatal(err)
		}
		found := map[string]bool{}
		for _, finding := range findings {
			found[finding.Rule] = true
		}
		if found["cannot-schedule"] == elastic || found["budget-blocks-drain"] == elastic {
			t.Errorf("elastic %t: found %v", elastic, found)
		}

		fitted, err := fit.Apply(objects, []fit.Rule{{Target: "Deployment/web", With: []fit.Adjustment{fit.Replicas}}}, fit.Cluster{Facts: facts})
		if err != nil {
			t.Fatal(err)
		}
		required := fitted[0].Field("spec", "template", "spec", "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
		if (required != nil) != elastic {
			t.Errorf("elastic %t: the required anti-affinity is %v", elastic, required)
		}
	}
}
