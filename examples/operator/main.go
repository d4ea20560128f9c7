// This is a whole cluster operator. It keeps its embedded chart applied, rendered for the cluster's topology.
package main

import (
	"context"
	"embed"
	"log"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/operator"
	"github.com/topoform/topoform/release"
)

//go:embed all:charts
var charts embed.FS

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")) // If unset, this uses the pod's account.
	check(err)
	client, err := cluster.New(config)
	check(err)
	source := operator.Embedded{FS: charts, ClusterOperator: "web", Releases: []release.Spec{{Name: "web", Chart: "./charts/web"}}}
	check(operator.Run(ctx, operator.Options{
		Cluster: client, Source: source, Namespace: os.Getenv("NAMESPACE"), Name: "web-operator",
		Listen: os.Getenv("LISTEN"), Version: os.Getenv("RELEASE_VERSION"),
	}))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
