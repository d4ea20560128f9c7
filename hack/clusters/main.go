// Clusters runs the three local clusters of docs/tutorial.md until it is interrupted. Run it with `make clusters`.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/topoform/topoform/internal/testing/sandbox"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: clusters KUBECONFIG-TO-WRITE")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(kubeconfig string) error {
	kubeconfig, err := filepath.Abs(kubeconfig)
	if err != nil {
		return err
	}
	fmt.Println("Starting three control planes. The first run fetches etcd and kube-apiserver.")
	clusters, err := sandbox.Launch(context.Background(), kubeconfig)
	if err != nil {
		return err
	}
	defer os.Remove(kubeconfig)
	defer clusters.Close()

	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("The contexts edge, staging and prod are ready. In another terminal, run:\n\n  export KUBECONFIG=%q\n\n", kubeconfig)
	fmt.Println("Press Ctrl-C to stop the clusters and delete their data.")
	<-interrupted.Done()
	return nil
}
