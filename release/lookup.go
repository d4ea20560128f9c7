package release

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

const maxConcurrentLookups = 16

// lookupQuery holds the arguments of a template's call to lookup.
type lookupQuery struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

func (q lookupQuery) groupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(q.APIVersion, q.Kind)
}

// recordedLookup is a query together with the hash of its answer, as the record stores it.
type recordedLookup struct {
	lookupQuery
	Hash string `json:"hash"`
}

// lookupCache answers the templates' lookups from the cluster. It sends each query only once, so that all renders of
// one run see the same objects, and it remembers which queries templates have made.
type lookupCache struct {
	run     *run
	answers parallel.Once[lookupQuery, map[string]any]

	mu    sync.Mutex
	asked map[lookupQuery]bool
}

func (r *run) newLookupCache() *lookupCache {
	return &lookupCache{run: r, asked: map[lookupQuery]bool{}}
}

// lookup implements the template function, and records the query as an input of the release.
func (l *lookupCache) lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	q := lookupQuery{apiVersion, kind, namespace, name}
	l.mu.Lock()
	l.asked[q] = true
	l.mu.Unlock()
	return l.get(ctx, q)
}

// read is like lookup, but for topoform's own use. The query is not recorded, so the object is neither an input of the
// release nor protected from pruning.
func (l *lookupCache) read(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	return l.get(ctx, lookupQuery{apiVersion, kind, namespace, name})
}

func (l *lookupCache) get(ctx context.Context, q lookupQuery) (map[string]any, error) {
	return l.answers.Do(q, func() (map[string]any, error) { return l.fetch(ctx, q) })
}

// fetch reads the cluster. As in Helm, the answer for an object or a kind that does not exist is an empty map.
func (l *lookupCache) fetch(ctx context.Context, q lookupQuery) (map[string]any, error) {
	gvk := q.groupVersionKind()
	// A diff sees an object as a dependency of the release is about to write it.
	for _, object := range l.run.applier.Ahead {
		inNamespace := object.GetNamespace() == q.Namespace || object.GetNamespace() == ""
		if object.GroupVersionKind() == gvk && object.GetName() == q.Name && inNamespace {
			l.run.secrets.Learn(object)
			return object.AsStored().Object, nil
		}
	}
	resource, served := l.run.api.Resource(gvk)
	if !served && l.run.api.Unavailable(gvk.Group) {
		return nil, fmt.Errorf("looking up %s: the API %s is unavailable", q.Kind, q.APIVersion)
	} else if !served {
		return map[string]any{}, nil
	}
	if !resource.Namespaced {
		q.Namespace = ""
	}

	client := l.run.Cluster.Dynamic.Resource(resource.GroupVersionResource).Namespace(q.Namespace)
	var found runtime.Unstructured
	var err error
	switch {
	case q.Name == "":
		found, err = client.List(ctx, metav1.ListOptions{})
	case resource.Namespaced && q.Namespace == "":
		return map[string]any{}, nil
	default:
		found, err = client.Get(ctx, q.Name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return map[string]any{}, nil
	} else if err != nil {
		return nil, err
	}

	// A template may copy a Secret's value anywhere, so the value has to be masked from now on.
	content := found.UnstructuredContent()
	objects := []*manifest.Object{manifest.New(content)}
	_ = found.EachListItem(func(item runtime.Object) error {
		objects = append(objects, manifest.New(item.(runtime.Unstructured).UnstructuredContent()))
		return nil
	})
	l.run.secrets.Learn(objects...)
	return content, nil
}

// recordedLookups lists the lookups that templates have made, sorted.
func (l *lookupCache) recordedLookups(ctx context.Context) []recordedLookup {
	var recorded []recordedLookup
	for q := range l.asked {
		answer, _ := l.get(ctx, q)
		recorded = append(recorded, recordedLookup{q, hashOf(answer)})
	}
	slices.SortFunc(recorded, func(a, b recordedLookup) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return recorded
}

// lookedUpIDs lists the objects that lookups asked for.
func (r *run) lookedUpIDs(lookups []recordedLookup) []manifest.ID {
	var ids []manifest.ID
	for _, q := range lookups {
		gvk := q.groupVersionKind()
		if resource, _ := r.api.Resource(gvk); !resource.Namespaced {
			q.Namespace = ""
		}
		ids = append(ids, manifest.ID{Group: gvk.Group, Kind: q.Kind, Namespace: q.Namespace, Name: q.Name})
	}
	return ids
}

// repeat makes earlier lookups again, and returns them with the hashes of their present answers.
func (l *lookupCache) repeat(ctx context.Context, earlier []recordedLookup) ([]recordedLookup, error) {
	repeated, group := make([]recordedLookup, len(earlier)), parallel.NewGroup(maxConcurrentLookups)
	for i, lookup := range earlier {
		group.Go(func() error {
			answer, err := l.get(ctx, lookup.lookupQuery)
			repeated[i] = recordedLookup{lookup.lookupQuery, hashOf(answer)}
			return err
		})
	}
	return repeated, group.Wait()
}

// answersMatch reports whether earlier lookups still get the same answers.
func (l *lookupCache) answersMatch(ctx context.Context, earlier []recordedLookup) bool {
	repeated, err := l.repeat(ctx, earlier)
	return err == nil && slices.Equal(repeated, earlier)
}
