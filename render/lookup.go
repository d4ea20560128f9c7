package render

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/topoform/topoform/render/internal/instrument"
)

// reference holds the arguments of a lookup.
type reference struct{ apiVersion, kind, namespace, name string }

func (r reference) isSecret() bool { return r.apiVersion == "v1" && r.kind == "Secret" }

// liveObjects reads each object once, so that all the passes of one render see the same cluster.
type liveObjects struct {
	lookup func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error)

	mutex sync.Mutex
	read  map[reference]map[string]any
}

// get returns nil for what does not exist. The result is shared.
func (l *liveObjects) get(ctx context.Context, ref reference) (map[string]any, error) {
	if l.lookup == nil {
		return nil, nil
	}
	l.mutex.Lock()
	content, found := l.read[ref]
	l.mutex.Unlock()
	if found {
		return content, nil
	}
	content, err := l.lookup(ctx, ref.apiVersion, ref.kind, ref.namespace, ref.name)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if len(content) == 0 {
		content = nil
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.read[ref] = content
	return content, nil
}

// lookupProvider serves Helm's lookup function: with the hooks, or else from the cluster.
type lookupProvider struct{ run *engineRun }

func (p lookupProvider) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return lookupClient{run: p.run, ref: reference{apiVersion: apiVersion, kind: kind}}, true, nil
}

// lookupClient has the three methods that Helm calls.
type lookupClient struct {
	dynamic.ResourceInterface

	run *engineRun
	ref reference
}

func (c lookupClient) Namespace(namespace string) dynamic.ResourceInterface {
	c.ref.namespace = namespace
	return c
}

func (c lookupClient) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	if c.ref.apiVersion == instrument.APIVersion {
		c.run.startBody(name)
		return &unstructured.Unstructured{Object: map[string]any{instrument.Field: hooks{c.run.trail.Functions(), c.run}}}, nil
	}
	c.ref.name = name
	content, err := c.run.lookup(c.ref)
	if err != nil {
		return nil, err
	} else if content == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	// Templates can change what they are given.
	return &unstructured.Unstructured{Object: copyTree(content).(map[string]any)}, nil
}

func (c lookupClient) List(ctx context.Context, _ metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	object, err := c.Get(ctx, "", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetUnstructuredContent(object.Object)
	return list, nil
}

func (l *liveObjects) missingSecrets() []reference {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var missing []reference
	for ref, content := range l.read {
		if content == nil && ref.isSecret() {
			missing = append(missing, ref)
		}
	}
	return missing
}

// serving answers the lookups that it picks with the objects of this pass, and leaves others to next.
func (p *pass) serving(picks func(reference) bool, next pretence) pretence {
	served := map[reference]map[string]any{}
	for ref, object := range p.objects() {
		served[ref] = asStored(object.Object, ref)
	}
	return func(ref reference) (map[string]any, bool) {
		if content, found := served[ref]; found && picks(ref) {
			return content, true
		} else if next != nil {
			return next(ref)
		}
		return nil, false
	}
}
