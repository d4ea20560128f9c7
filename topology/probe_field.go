package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kubeapi"
)

const maxConcurrentProbes = 16

// ProbeFields asks the apiserver whether it supports the named fields, and returns the results for [Facts.WithFields].
// A field that depends on a feature gate takes a dry run, and a custom resource's field is looked up in its schema. For
// any other field the version is enough, and no request is sent. If some probes fail, the results of the others are
// returned together with the error.
func ProbeFields(ctx context.Context, client *cluster.Client, api *cluster.API, namespace string, names []string) (map[string]bool, error) {
	p := &fieldProber{prober: prober{client, cmp.Or(namespace, metav1.NamespaceDefault)}, api: api}
	probes, err := p.planProbes(names)
	if err != nil {
		return nil, err
	}
	var (
		mutex   sync.Mutex
		answers = map[string]bool{}
		keys    = slices.Sorted(maps.Keys(probes))
		errs    = make([]error, len(keys))
	)
	workqueue.ParallelizeUntil(ctx, maxConcurrentProbes, len(keys), func(i int) {
		errs[i] = parallel.Catch(func() error {
			answer, err := probes[keys[i]](ctx)
			mutex.Lock()
			defer mutex.Unlock()
			if err != nil {
				return fmt.Errorf("probing for %s: %w", keys[i], err)
			} else if answer.Known {
				answers[keys[i]] = answer.Kept
			}
			return nil
		})
	})
	return answers, cmp.Or(ctx.Err(), cmp.Or(errs...))
}

// probeGated probes every field that depends on a feature gate. It leaves out the fields whose probe fails, for example
// because of a missing permission, a policy, or a webhook that is down.
func probeGated(ctx context.Context, client *cluster.Client, api *cluster.API, namespace string) map[string]bool {
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var names []string
	for _, path := range kubeapi.GatedFields(kubeapi.Minor(api.Version)) {
		names = append(names, path.String())
	}
	answers, _ := ProbeFields(ctx, client, api, namespace, names)
	return answers
}

// ProbedKinds lists the kinds that [ProbeFields] may create in a dry run for these fields, at any version.
func ProbedKinds(names []string) (kinds []schema.GroupVersionKind) {
	for _, name := range names {
		parsed, _ := kubeapi.ParseFieldName(name)
		path, _, _ := parsed.Path()
		for _, prefix := range path.Prefixes() {
			if prefix.Field().Gated != 0 {
				kinds = append(kinds, kubeapi.NewProbe(prefix.Canonical()).GroupVersionKind())
			}
		}
	}
	return slices.Compact(kinds)
}

type fieldProber struct {
	prober

	api     *cluster.API
	schemas parallel.Once[cluster.Resource, *cluster.Schema]
}

type fieldProbe func(context.Context) (kubeapi.Answer, error)

// planProbes returns the probes that the named fields need, keyed by the name under which each result is saved.
func (p *fieldProber) planProbes(names []string) (map[string]fieldProbe, error) {
	probes, minor := map[string]fieldProbe{}, kubeapi.Minor(p.api.Version)
	for _, name := range names {
		parsed, err := kubeapi.ParseFieldName(name)
		if err != nil {
			return nil, err
		}
		path, builtIn, err := parsed.Path()
		if err != nil && minor <= kubeapi.Newest {
			return nil, err
		}
		// An apiserver that is newer than our tables may have a field that they lack, so its schema decides.
		if err != nil || !builtIn {
			probes[name] = func(ctx context.Context) (kubeapi.Answer, error) { return p.findInSchema(ctx, parsed) }
		}
		for _, prefix := range path.Prefixes() {
			if field := prefix.Canonical(); field.Field().Gated.Has(minor) {
				probes[field.String()] = func(ctx context.Context) (kubeapi.Answer, error) { return p.dryRunField(ctx, field) }
			}
		}
	}
	return probes, nil
}

func (p *fieldProber) dryRunField(ctx context.Context, field kubeapi.Path) (kubeapi.Answer, error) {
	probe := kubeapi.NewProbe(field)
	resource, served := p.api.Resource(probe.GroupVersionKind())
	if !served {
		return kubeapi.Answer{Known: true}, nil
	}
	stored, err := p.client.TryCreate(ctx, resource, p.namespace, probe.Object.Object)
	if isNamespaceMissing(err) {
		stored, err = p.client.TryCreate(ctx, resource, metav1.NamespaceDefault, probe.Object.Object)
	}
	if err != nil && apierr.Classify(err) != apierr.Invalid {
		return kubeapi.Answer{}, err
	}
	return probe.Read(stored, err), nil
}

func (p *fieldProber) findInSchema(ctx context.Context, name kubeapi.FieldName) (kubeapi.Answer, error) {
	resource, served := p.api.Resource(name.GroupVersionKind)
	if !served && p.api.Unavailable(name.Group) {
		return kubeapi.Answer{}, errors.New("its API is unavailable")
	} else if !served {
		return kubeapi.Answer{Known: true}, nil
	}
	found, err := p.schemas.Do(resource, func() (*cluster.Schema, error) { return p.client.Schema(ctx, resource) })
	if err != nil {
		return kubeapi.Answer{}, err
	}
	return kubeapi.Answer{Known: true, Kept: found.Declares(name.Steps)}, nil
}
