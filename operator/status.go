package operator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/lease"
)

// requestAnnotation is an annotation on the Lease. Setting it to a new value requests a reconcile.
const requestAnnotation = "topoform.io/reconcile"

// Status is what an operator last reported.
type Status struct {
	// Stopped is set if nobody holds the Lease, so that the rest may be out of date.
	Stopped bool `json:"stopped"`
	// Conditions are the conditions of a ClusterOperator. They are reported on clusters without that API too.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Bundle is the digest of the last bundle that was applied in full. NextBundle is the digest of a newer bundle that
	// is accepted but not yet applied in full.
	Bundle     string `json:"bundle,omitempty"`
	NextBundle string `json:"nextBundle,omitempty"`
	// InputsError says why the release file or the newest bundle cannot be used.
	InputsError string `json:"inputsError,omitempty"`
	// Failures say why a release's inputs are not applied, or its drift is not repaired, by NAMESPACE/NAME.
	Failures map[string]string `json:"failures,omitempty"`

	lastRequest string
	suspended   map[releaseKey]string
}

// ReadStatus returns the status of the operator with this namespace and name. If the caller may not read the Lease,
// Stopped is always false.
func ReadStatus(ctx context.Context, client *cluster.Client, namespace, name string) (*Status, error) {
	stored, err := newStateStore(client, namespace, name).read(ctx)
	if err != nil {
		return nil, err
	}
	status := &Status{
		Conditions: stored.Status.Conditions, Bundle: stored.Bundle, NextBundle: stored.NextBundle,
		InputsError: stored.InputsError, Failures: stored.Failures, lastRequest: stored.LastRequest, suspended: stored.Suspended,
	}
	live, err := client.Typed.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return status, nil
	} else if cluster.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the operator's Lease: %w", err)
	}
	status.Stopped = !lease.IsHeld(live)
	return status, nil
}

// Reconcile asks the operator with this namespace and name to read its source and apply every release now, regardless
// of its interval and back-offs. It returns the status once each release is applied, has failed, or waits for a
// dependency.
func Reconcile(ctx context.Context, client *cluster.Client, namespace, name string) (*Status, error) {
	// Requests sort by time, so a later request that has been carried out also satisfies this one.
	request := time.Now().UTC().Format("2006-01-02T15:04:05.000Z") + "-" + rand.Text()[:6]
	before, err := ReadStatus(ctx, client, namespace, name)
	if err != nil {
		return nil, err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, requestAnnotation, request)
	_, err = client.Typed.CoordinationV1().Leases(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no operator %s in namespace %s: %w", name, namespace, err)
	} else if err != nil {
		return nil, err
	}
	if before.Stopped {
		return nil, errors.New("the operator is not running: nobody holds its Lease")
	}
	for {
		parallel.Sleep(ctx, 200*time.Millisecond)
		status, err := ReadStatus(ctx, client, namespace, name)
		if err != nil || status.lastRequest != before.lastRequest && status.lastRequest >= request {
			return status, err
		}
	}
}
