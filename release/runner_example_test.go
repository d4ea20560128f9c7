package release_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/release"
)

func ExampleRunner_Apply() {
	config, err := clientcmd.BuildConfigFromFlags("", clientcmd.RecommendedHomeFile)
	if err != nil {
		log.Fatal(err)
	}
	client, err := cluster.New(config)
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	prepared, err := release.Prepare(ctx, release.Spec{Name: "web", Namespace: "shop", CreateNamespace: true, Chart: "builtin:service"})
	if err != nil {
		log.Fatal(err)
	}
	runner := &release.Runner{Cluster: client, Report: func(_ string, event apply.Event) { fmt.Println(event) }}
	result, err := runner.Apply(ctx, prepared, release.ApplyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("revision", result.Revision)
}
