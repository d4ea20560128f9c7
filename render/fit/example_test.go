package fit_test

import (
	"fmt"
	"log"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

func ExampleApply() {
	objects, err := manifest.Parse("api.yaml", []byte(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec: {containers: [{name: api, image: api}]}`))
	if err != nil {
		log.Fatal(err)
	}
	facts, err := topology.Load("HighlyAvailable", "")
	if err != nil {
		log.Fatal(err)
	}
	rules := []fit.Rule{{Target: "Deployment/api", With: []fit.Adjustment{fit.Replicas}}}
	fitted, err := fit.Apply(objects, rules, fit.Cluster{Facts: facts})
	if err != nil {
		log.Fatal(err)
	}
	budget, deployment := fitted[0], fitted[1]
	fmt.Println(deployment.ID(), "replicas:", deployment.Field("spec", "replicas"))
	fmt.Println(budget.ID(), "maxUnavailable:", budget.Field("spec", "maxUnavailable"))
	// Output:
	// Deployment/api replicas: 2
	// PodDisruptionBudget/api maxUnavailable: 1
}
