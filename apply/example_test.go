package apply_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// converge is what an operator that keeps its own inventory does on each pass.
func converge(ctx context.Context, client *cluster.Client, inventory apply.Inventory, yaml string) (apply.Inventory, error) {
	api, err := client.Discover(ctx)
	if err != nil {
		return inventory, err
	}
	objects, err := manifest.Parse("inline", []byte(yaml))
	if err != nil {
		return inventory, err
	}
	applier := &apply.Applier{Cluster: client, API: api, Name: "example", Namespace: "default", Previous: inventory}
	outcome, err := applier.Apply(ctx, objects, apply.Options{}, apply.Execution{Wait: true})
	for _, change := range outcome.Changes {
		fmt.Println(change.Action, change.ID)
	}
	return outcome.Inventory, err
}

func Example() {
	config, err := clientcmd.BuildConfigFromFlags("", clientcmd.RecommendedHomeFile)
	if err != nil {
		log.Fatal(err)
	}
	client, err := cluster.New(config)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := converge(context.Background(), client, nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: hello}}"); err != nil {
		log.Fatal(err)
	}
}

// A program that shows the plan before it is executed takes the steps of Apply itself.
func ExampleApplier_Plan() {
	var (
		ctx     = context.Background()
		applier *apply.Applier
		objects []*manifest.Object
	)
	desired, err := applier.Desire(objects, nil)
	if err != nil {
		log.Fatal(err)
	}
	survey, err := applier.Survey(ctx, applier.Previous)
	if err != nil {
		log.Fatal(err)
	}
	plan, err := applier.Plan(ctx, desired, survey, apply.Options{Upgrade: len(applier.Previous) > 0})
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range plan.Changes() {
		fmt.Println(change.Action, change.ID)
	}
	// Store plan.Inventory() here, so that a crash strands nothing, and outcome.Inventory afterwards.
	outcome, err := applier.Execute(ctx, plan, apply.Execution{Wait: true})
	fmt.Println(len(outcome.Changes), "changes made; worth another try:", apply.Retryable(err))
}
