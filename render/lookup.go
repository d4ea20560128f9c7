package render

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/generated"
)

// get returns nil for an object that does not exist.
func (l Lookup) get(ctx context.Context, ref generated.Ref) (map[string]any, error) {
	if l == nil {
		return nil, nil
	}
	content, err := l(ctx, ref.APIVersion, ref.Kind, ref.Namespace, ref.Name)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if len(content) == 0 {
		return nil, nil
	}
	return content, nil
}

// liveObjects keeps the first answer for each object, so that all passes of one render see the same cluster.
type liveObjects struct {
	mutex   sync.Mutex
	answers map[generated.Ref]map[string]any
}

// memoized returns a function that calls lookup once for each object. Each lookup function gets that call even if
// another has already answered, because callers record their lookups as inputs of the release.
func (l *liveObjects) memoized(lookup Lookup) generated.LookupFunc {
	asked := map[generated.Ref]bool{}
	return func(ctx context.Context, ref generated.Ref) (map[string]any, error) {
		l.mutex.Lock()
		content, wasAsked := l.answers[ref], asked[ref]
		l.mutex.Unlock()
		if wasAsked {
			return content, nil
		}
		content, err := lookup.get(ctx, ref)
		if err != nil {
			return nil, err
		}

		l.mutex.Lock()
		defer l.mutex.Unlock()
		if _, isAnswered := l.answers[ref]; !isAnswered {
			l.answers[ref] = content
		}
		asked[ref] = true
		return l.answers[ref], nil
	}
}

func (l *liveObjects) all() []*manifest.Object {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var objects []*manifest.Object
	for _, content := range l.answers {
		unwrapped, _ := manifest.Unwrap("", content)
		objects = append(objects, unwrapped...)
	}
	return objects
}
