package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"
)

const (
	// afterChartCRDs is the time that the apiserver gets to publish the schemas of a chart's CRDs.
	afterChartCRDs = time.Second
	// afterUnrelatedCRD is the same for one small CRD.
	afterUnrelatedCRD = 100 * time.Millisecond
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// warmUp fills the apiserver's caches and Helm's discovery cache, as they would be on any cluster in use.
func (b *bench) warmUp(ctx context.Context) error {
	if _, err := b.cluster.CreateNode(ctx, "node"); err != nil {
		return err
	}
	for _, t := range b.tools {
		namespace, err := b.createNamespace(ctx)
		if err != nil {
			return err
		}
		if err := b.runUntimed(ctx, t.install(fleet, namespace, "--set", "apps=2")); err != nil {
			return err
		}
	}
	return nil
}

func (t tool) install(c chart, namespace string, flags ...string) []string {
	return t.args(c.applyArgs(t.verb("apply", "install"), namespace, flags...)...)
}

func (t tool) upgrade(c chart, namespace string, flags ...string) []string {
	return t.args(c.applyArgs(t.verb("apply", "upgrade"), namespace, flags...)...)
}

func (t tool) uninstall(name, namespace string) []string {
	return t.args(t.verb("delete", "uninstall"), name, "-n", namespace, "--no-hooks", "--wait=false")
}

func (b *bench) createNamespace(ctx context.Context) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}
	created, err := b.cluster.Client.Typed.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	return created.Name, err
}

// addUnrelatedCRD installs a CRD in a new API group, as another team's operator would, and waits until it is served.
func (b *bench) addUnrelatedCRD(ctx context.Context) error {
	b.unrelatedCRDs++
	group := fmt.Sprintf("team-%d.example.com", b.unrelatedCRDs)
	var crd unstructured.Unstructured
	err := yaml.Unmarshal(fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`, group), &crd)
	if err != nil {
		return err
	}
	if _, err := b.cluster.Client.Dynamic.Resource(crdResource).Create(ctx, &crd, metav1.CreateOptions{}); err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, err := b.cluster.Client.Typed.Discovery().ServerResourcesForGroupVersion(group + "/v1")
		return err == nil, nil
	})
	time.Sleep(afterUnrelatedCRD)
	return err
}

// removeCRDs deletes all CRDs. Both tools keep those when they delete a release, so without this step the next
// install would have less to do.
func (b *bench) removeCRDs(ctx context.Context) error {
	crds := b.cluster.Client.Metadata.Resource(crdResource)
	if err := crds.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		left, err := crds.List(ctx, metav1.ListOptions{})
		return err == nil && len(left.Items) == 0, err
	})
}

// withRelease installs a chart in a new namespace, calls use, and removes the release again. It returns the sample of
// the install.
func (b *bench) withRelease(ctx context.Context, t tool, c chart, use func(namespace string) error) (sample, error) {
	namespace, err := b.createNamespace(ctx)
	if err != nil {
		return sample{}, err
	}
	installed, err := b.timeWithRequests(ctx, t.install(c, namespace))
	if err != nil {
		return sample{}, err
	}
	if c.hasCRDs {
		time.Sleep(afterChartCRDs)
	}
	if err := use(namespace); err != nil {
		return sample{}, err
	}
	if err := b.runUntimed(ctx, t.uninstall("app", namespace)); err != nil {
		return sample{}, err
	}
	return installed, b.removeCRDs(ctx)
}
