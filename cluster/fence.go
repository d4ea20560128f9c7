package cluster

import (
	"context"
	"net/http"
)

type fenceKey struct{}

// WithFence returns a context for work that holds a lock.
//
// Before every attempt of a request that writes, the client calls fence, which may block, and fails with its error.
// Reads and dry runs pass. Since no write can then come too late, every request also waits for an apiserver that is
// away, until the context ends. A nil fence removes both, and fence itself is called under such a context.
func WithFence(ctx context.Context, fence func(context.Context) error) context.Context {
	return context.WithValue(ctx, fenceKey{}, fence)
}

func fenceOf(ctx context.Context) func(context.Context) error {
	fence, _ := ctx.Value(fenceKey{}).(func(context.Context) error)
	return fence
}

// PassFence calls the context's fence, if it has one. It is for a write that does not go through the apiserver.
func PassFence(ctx context.Context) error {
	if fence := fenceOf(ctx); fence != nil {
		return fence(WithFence(ctx, nil))
	}
	return nil
}

func passFenceIfWrite(request *http.Request) error {
	if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") {
		return nil
	}
	return PassFence(request.Context())
}
