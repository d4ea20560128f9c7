package render

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/generated"
)

// byRef returns nil for what does not exist.
func (l Lookup) byRef(ctx context.Context, ref generated.Ref) (map[string]any, error) {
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

// liveObjects keeps the first answer for each object, so that all the passes of one render see the same cluster.
type liveObjects struct {
	mutex   sync.Mutex
	answers map[generated.Ref]map[string]any
}

// through returns a function that asks lookup about each object once.
func (l *liveObjects) through(lookup Lookup) generated.LookupFunc {
	asked := map[generated.Ref]bool{}
	return func(ctx context.Context, ref generated.Ref) (map[string]any, error) {
		l.mutex.Lock()
		content, wasAsked := l.answers[ref], asked[ref]
		l.mutex.Unlock()
		if wasAsked {
			return content, nil
		}
		content, err := lookup.byRef(ctx, ref)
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
