package testcluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const openShiftGroup = "config.openshift.io"

// minimalCRD stands in for one of OpenShift's CRDs, given its plural and its kind.
const minimalCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.config.openshift.io}
spec:
  group: config.openshift.io
  scope: Cluster
  names: {plural: %[1]s, kind: %[2]s}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// OpenShiftResource names one of the resources that [Cluster.InstallOpenShift] adds.
func OpenShiftResource(plural string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: openShiftGroup, Version: "v1", Resource: plural}
}

// InstallOpenShift makes the cluster look like single-node OpenShift until the test ends. This affects every test that
// shares the cluster. The real CRDs are used if TOPOFORM_OPENSHIFT_CRDS names a directory of PLURAL.yaml files. more
// names further OpenShift configuration kinds, which get minimal CRDs.
func (c *Cluster) InstallOpenShift(t testing.TB, more ...string) {
	t.Helper()
	kinds := map[string]string{
		"infrastructures": "Infrastructure", "featuregates": "FeatureGate", "proxies": "Proxy", "clusteroperators": "ClusterOperator",
	}
	for _, kind := range more {
		kinds[strings.ToLower(kind)+"s"] = kind
	}
	for plural, kind := range kinds {
		definition := fmt.Appendf(nil, minimalCRD, plural, kind)
		if dir := os.Getenv("TOPOFORM_OPENSHIFT_CRDS"); dir != "" && !slices.Contains(more, kind) {
			var err error
			definition, err = os.ReadFile(filepath.Join(dir, plural+".yaml"))
			check(t, err)
		}
		check(t, c.apply(t.Context(), definitions, plural+"."+openShiftGroup, definition))
	}
	t.Cleanup(func() {
		for plural := range kinds {
			check(t, c.Client.Dynamic.Resource(definitions).Delete(context.Background(), plural+"."+openShiftGroup, metav1.DeleteOptions{}))
		}
		check(t, c.awaitKinds(0))
	})
	check(t, c.awaitKinds(len(kinds)))

	for plural, kind := range kinds {
		if kind != "ClusterOperator" {
			object := fmt.Appendf(nil, "{apiVersion: %s/v1, kind: %s, metadata: {name: cluster}, spec: {}}", openShiftGroup, kind)
			check(t, await(func(ctx context.Context) error { return c.apply(ctx, OpenShiftResource(plural), "cluster", object) }))
		}
	}
	c.SetOpenShiftTopology(t, "SingleReplica", "SingleReplica")
}

// SetOpenShiftTopology sets the two modes in the status of Infrastructure/cluster.
func (c *Cluster) SetOpenShiftTopology(t testing.TB, controlPlane, workers string) {
	t.Helper()
	c.PatchOpenShift(t, "infrastructures",
		fmt.Sprintf(`{"status":{"controlPlaneTopology":%q,"infrastructureTopology":%q}}`, controlPlane, workers), "status")
}

// PatchOpenShift sends a merge patch to the object named "cluster", or to its "status".
func (c *Cluster) PatchOpenShift(t testing.TB, plural, patch string, subresource ...string) {
	t.Helper()
	_, err := c.Client.Dynamic.Resource(OpenShiftResource(plural)).
		Patch(t.Context(), "cluster", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	check(t, err)
}

func (c *Cluster) apply(ctx context.Context, resource schema.GroupVersionResource, name string, yaml []byte) error {
	_, err := c.Client.Dynamic.Resource(resource).Patch(ctx, name, types.ApplyYAMLPatchType, yaml, metav1.PatchOptions{FieldManager: "testcluster"})
	return err
}

// awaitKinds waits until discovery lists the given number of OpenShift kinds.
func (c *Cluster) awaitKinds(want int) error {
	return await(func(ctx context.Context) error {
		api, err := c.Client.Discover(ctx)
		if err != nil {
			return err
		}
		served := 0
		for _, version := range api.Versions() {
			if strings.HasPrefix(version, openShiftGroup+"/v1/") {
				served++
			}
		}
		if served != want || api.Unavailable(openShiftGroup) {
			return fmt.Errorf("%s has %d kinds, not %d", openShiftGroup, served, want)
		}
		return nil
	})
}
