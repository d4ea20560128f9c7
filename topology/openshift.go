package topology

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/cluster"
)

const openShiftGroup = "config.openshift.io"

// OpenShiftKind returns a kind of OpenShift's configuration API, such as ClusterOperator.
func OpenShiftKind(kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: openShiftGroup, Version: "v1", Kind: kind}
}

// OpenShiftKinds lists the kinds that [Detect] reads where they are served. Each has one object, named "cluster".
func OpenShiftKinds() []schema.GroupVersionKind {
	return []schema.GroupVersionKind{OpenShiftKind("APIServer"), OpenShiftKind("FeatureGate"), OpenShiftKind("Infrastructure"), OpenShiftKind("Proxy")}
}

// openShiftConfig reads OpenShift's cluster-wide configuration. On other platforms it finds nothing.
type openShiftConfig struct {
	client *cluster.Client
	api    *cluster.API
}

// get decodes the object of that kind that is named "cluster", if there is one.
func (c openShiftConfig) get(ctx context.Context, kind string, into any) (found bool, err error) {
	if c.api.Unavailable(openShiftGroup) {
		return false, fmt.Errorf("detecting the topology: the API %s is not answering: try again, or %s", openShiftGroup, pinAdvice)
	}
	resource, served := c.api.Resource(OpenShiftKind(kind))
	if !served {
		return false, nil
	}
	object, err := c.client.Dynamic.Resource(resource.GroupVersionResource).Get(ctx, "cluster", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, readError("get "+resource.GroupResource().String(), err)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into); err != nil {
		return false, fmt.Errorf("%s/cluster: %w", kind, err)
	}
	return true, nil
}

// readModes returns the modes in the Infrastructure object, or nil if there is no such object.
func (c openShiftConfig) readModes(ctx context.Context) (*declaredModes, error) {
	var infrastructure struct {
		Status struct {
			ControlPlane string `json:"controlPlaneTopology"`
			Workers      string `json:"infrastructureTopology"`
		} `json:"status"`
	}
	found, err := c.get(ctx, "Infrastructure", &infrastructure)
	if !found {
		return nil, err
	}
	var declared declaredModes
	declared.controlPlane, err = parseMode(infrastructure.Status.ControlPlane)
	if err != nil {
		return nil, fmt.Errorf("status.controlPlaneTopology of Infrastructure/cluster: %w: %s", err, pinAdvice)
	}
	declared.workers, err = parseMode(infrastructure.Status.Workers)
	if err != nil {
		return nil, fmt.Errorf("status.infrastructureTopology of Infrastructure/cluster: %w: %s", err, pinAdvice)
	}
	return &declared, nil
}

type gate struct {
	Name string `json:"name"`
}

type releaseGates struct {
	Version  string `json:"version"`
	Enabled  []gate `json:"enabled"`
	Disabled []gate `json:"disabled"`
}

func (c openShiftConfig) readFeatures(ctx context.Context, release string, into *OpenShift) error {
	var featureGate struct {
		Spec struct {
			FeatureSet string `json:"featureSet"`
		} `json:"spec"`
		Status struct {
			Releases []releaseGates `json:"featureGates"`
		} `json:"status"`
	}
	if _, err := c.get(ctx, "FeatureGate", &featureGate); err != nil {
		return err
	}
	into.FeatureSet = featureGate.Spec.FeatureSet
	releases := featureGate.Status.Releases
	if len(releases) == 0 {
		return nil
	}
	// During an upgrade there is an entry for each release, with the target release first. Outside an operator, as in a
	// CI job, RELEASE_VERSION may mean something else, so there it is used only if it matches an entry.
	wanted := cmp.Or(release, os.Getenv("RELEASE_VERSION"))
	i := slices.IndexFunc(releases, func(r releaseGates) bool { return r.Version == wanted })
	if i < 0 && release != "" {
		return fmt.Errorf("FeatureGate/cluster lists no gates for RELEASE_VERSION %q: wait for the cluster to list them, correct the variable, or %s",
			wanted, pinAdvice)
	}
	gates := releases[max(i, 0)]
	into.FeatureGates = FeatureGates{Enabled: gateNames(gates.Enabled), Disabled: gateNames(gates.Disabled)}
	return nil
}

func gateNames(gates []gate) []string {
	names := make([]string, len(gates))
	for i, gate := range gates {
		names[i] = gate.Name
	}
	slices.Sort(names)
	return names
}

// readProxy reads the Proxy's status and not its spec, because there OpenShift has added the cluster's networks to
// noProxy.
func (c openShiftConfig) readProxy(ctx context.Context) (Proxy, error) {
	var proxy struct {
		Status Proxy `json:"status"`
	}
	_, err := c.get(ctx, "Proxy", &proxy)
	return proxy.Status, err
}
