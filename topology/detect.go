package topology

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
)

// Options say what to detect.
type Options struct {
	// Namespace is where the dry runs of [Probe] go.
	Namespace string
	// Need says which facts are wanted. The requests for the others are not sent.
	Need Need
	// Fields lists fields to probe, named as for [Facts.SupportsField]. It is an error if one cannot be probed.
	Fields []string
	// AllGated also probes every field that depends on a feature gate. A probe that fails is skipped.
	AllGated bool
	// Release is the OpenShift release that the caller is shipped with. The cluster must list its feature gates.
	Release string
}

// Detect reads a cluster's facts. It sends all its requests concurrently.
//
// It never guesses, because a cluster that is wrongly taken for a single node loses its replicas and budgets. A read
// that fails is an error, and so is an unknown mode.
func Detect(ctx context.Context, client *cluster.Client, api *cluster.API, options Options) (*Facts, error) {
	facts := &Facts{KubeVersion: api.Version, APIVersions: api.Versions()}
	if options.Need == NeedNothing {
		return facts.fillDerived(), nil
	}

	var (
		nodes        nodeCounts
		declared     *declaredModes
		gated, asked map[string]bool
	)
	group, ctx := parallel.WithContext(ctx)
	config := openShiftConfig{client, api}
	group.Go(func() error { return nodes.countNodes(ctx, client) })
	group.Go(func() error { return config.readFeatures(ctx, options.Release, &facts.OpenShift) })
	group.Go(func() (err error) {
		declared, err = config.readModes(ctx)
		return err
	})
	group.Go(func() (err error) {
		facts.OpenShift.Proxy, err = config.readProxy(ctx)
		return err
	})
	group.Go(func() (err error) {
		facts.OpenShift.TLSProfile, err = config.readTLSProfile(ctx)
		return err
	})
	if options.Need == NeedSupport {
		group.Go(func() (err error) {
			facts.Supports, err = Probe(ctx, client, options.Namespace)
			return err
		})
	}
	if options.AllGated {
		group.Go(func() error {
			gated = probeGated(ctx, client, api, options.Namespace)
			return nil
		})
	}
	group.Go(func() (err error) {
		asked, err = ProbeFields(ctx, client, api, options.Namespace, options.Fields)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}

	facts.Source = FromOpenShift
	if declared == nil {
		facts.Source = FromNodes
		facts.OpenShift.TLSProfile = cmp.Or(facts.OpenShift.TLSProfile, newTLSProfile(""))
	}
	facts.ControlPlane, facts.Workers = nodes.pools(declared, nodes.isElastic(api))
	return facts.fillDerived().WithFields(gated).WithFields(asked), nil
}

// declaredModes are the modes that OpenShift's Infrastructure object states.
type declaredModes struct{ controlPlane, workers Mode }

const pinAdvice = "set the release's topology to a profile or a facts file"

// readError says which request failed, and how to do without it.
func readError(permission string, err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("detecting the topology needs the permission to %s: grant it, or %s: %w", permission, pinAdvice, err)
	}
	return fmt.Errorf("detecting the topology failed to %s: try again, or %s: %w", permission, pinAdvice, err)
}
