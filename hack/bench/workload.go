package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

// workload is a chart that is applied.
type workload struct {
	name, path string
	// edit is the key of a value that changes one object.
	edit string
	// replicas is the key of a replica count, in those that the golden row takes.
	replicas string
	// crds says that the apiserver stays busy for a while after a first apply.
	crds bool
}

var fleet = workload{name: "fleet", path: "./hack/bench/fleet", edit: "edition", replicas: "replicas"}

func (b *bench) workloads() []workload {
	if b.corpus == "" {
		return []workload{fleet}
	}
	all := []workload{
		{name: "argo-argo-cd", edit: "server.service.annotations.edition", replicas: "server.replicas", crds: true},
		{name: "prom-kube-prometheus-stack", edit: "prometheus.service.annotations.edition", crds: true},
		{name: "prom-kube-state-metrics", edit: "service.annotations.edition", replicas: "replicas"},
		{name: "prom-prometheus-node-exporter", edit: "service.annotations.edition"},
		{name: "bitnami-memcached", edit: "service.annotations.edition"},
	}
	for i := range all {
		all[i].path = filepath.Join(b.corpus, all[i].name)
	}
	return append([]workload{fleet}, all...)
}

// args returns the command line that applies w, or with "diff" plans to.
func (w workload) args(verb, namespace string, more ...string) []string {
	return append([]string{verb, "app", w.path, "-n", namespace, "--wait=false", "--no-hooks"}, more...)
}

// releaseFile writes a release file for w, with one more key of the release and one of the file.
func (b *bench) releaseFile(w workload, releaseKey, fileKey string) (string, error) {
	chart, err := filepath.Abs(w.path)
	if err != nil {
		return "", err
	}
	path := filepath.Join(b.dir, w.name+".yaml")
	content := fmt.Sprintf("releases: [{name: app, chart: %q, wait: false, %s}]\n%s\n", chart, releaseKey, fileKey)
	return path, os.WriteFile(path, []byte(content), 0o600)
}

func (b *bench) namespace(ctx context.Context) (string, error) {
	created, err := b.cluster.Client.Typed.CoreV1().Namespaces().
		Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}, metav1.CreateOptions{})
	return created.Name, err
}

// removeCRDs takes away what both tools keep on a delete, so that the next apply is a first one again.
func (b *bench) removeCRDs(ctx context.Context) error {
	crds := b.cluster.Client.Metadata.Resource(
		schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	if err := crds.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		left, err := crds.List(ctx, metav1.ListOptions{})
		return err == nil && len(left.Items) == 0, err
	})
}

// warmUp fills the apiserver's caches and Helm's discovery cache, as on any cluster in use.
func (b *bench) warmUp(ctx context.Context) error {
	if _, err := b.cluster.CreateNode(ctx, "node"); err != nil {
		return err
	}
	_, err := b.sideBySide("", 1, func(t tool) (sample, error) {
		namespace, err := b.namespace(ctx)
		if err != nil {
			return sample{}, err
		}
		return b.time(ctx, t, fleet.args(t.verb("apply", "install"), namespace, "--set", "apps=2")...)
	})
	return err
}
