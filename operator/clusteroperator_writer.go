package operator

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

func clusterOperatorKind() schema.GroupVersionKind { return topology.OpenShiftKind("ClusterOperator") }

// clusterOperatorWriter keeps a ClusterOperator equal to the operator's status, where that API exists.
type clusterOperatorWriter struct {
	client *cluster.Client
	// changed fires when the live object changes. written is what it is known to contain, or nil.
	changed signal
	written *clusterOperator
	watches watchSet[string]
}

func newClusterOperatorWriter(client *cluster.Client) *clusterOperatorWriter {
	return &clusterOperatorWriter{client: client, changed: newSignal(), watches: watchSet[string]{}}
}

func (w *clusterOperatorWriter) read(ctx context.Context, api *cluster.API, name string) (status, error) {
	resource, served := api.Resource(clusterOperatorKind())
	if !served || name == "" {
		return status{}, nil
	}
	live, err := w.client.Dynamic.Resource(resource.GroupVersionResource).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return status{}, nil
	} else if err != nil {
		return status{}, fmt.Errorf("ClusterOperator/%s: %w", name, err)
	}
	found, err := manifest.As[clusterOperator](manifest.New(live.Object))
	ours := slices.DeleteFunc(found.Status.Conditions, func(c metav1.Condition) bool {
		return !slices.Contains([]string{available, progressing, degraded, upgradeable}, c.Type) || c.Status == metav1.ConditionUnknown
	})
	return status{Conditions: ours, Versions: found.Status.Versions}, err
}

// write sends no request if the object is already as desired. It starts a watch that runs until lifetime ends.
func (w *clusterOperatorWriter) write(ctx, lifetime context.Context, api *cluster.API, desired *clusterOperator) error {
	resource, served := api.Resource(clusterOperatorKind())
	if !served || desired == nil {
		w.watches.sync(lifetime, nil, nil)
		return nil
	}
	w.watches.sync(lifetime, map[string]bool{desired.Name: true}, func(ctx context.Context, name string) {
		listAndWatch(ctx, "the ClusterOperator", w.client.Metadata.Resource(resource.GroupVersionResource), selectByName(name), notifyOnChange(w.changed))
	})
	if reflect.DeepEqual(desired, w.written) {
		return nil
	}

	client := w.client.Dynamic.Resource(resource.GroupVersionResource)
	// The conflict may be with our own earlier attempt, whose response was lost.
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return desired.store(ctx, client) }); err != nil {
		return fmt.Errorf("ClusterOperator/%s: %w", desired.Name, err)
	}
	w.written = desired
	return nil
}

func (c *clusterOperator) store(ctx context.Context, client dynamic.ResourceInterface) error {
	live, err := client.Get(ctx, c.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		live = &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
		live.SetGroupVersionKind(clusterOperatorKind())
		live.SetName(c.Name)
		live, err = client.Apply(ctx, c.Name, live, metav1.ApplyOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return err
	}
	changed, err := c.mergeInto(live)
	if changed {
		_, err = client.UpdateStatus(ctx, live, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	return err
}

// mergeInto sets our part of the status in live, and keeps the conditions that others have added.
func (c *clusterOperator) mergeInto(live *unstructured.Unstructured) (changed bool, err error) {
	found, err := manifest.As[clusterOperator](manifest.New(live.Object))
	if err != nil {
		return false, err
	}
	next := found.Status
	next.Conditions, next.Versions = slices.Clone(next.Conditions), c.Status.Versions
	for _, condition := range c.Status.Conditions {
		meta.SetStatusCondition(&next.Conditions, condition)
	}
	if c.Status.Related != nil {
		next.Related = c.Status.Related
	}
	if equality.Semantic.DeepEqual(next, found.Status) {
		return false, nil
	}
	live.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&next)
	return err == nil, err
}
