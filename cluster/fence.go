package cluster

import (
	"context"
	"net/http"
)

type fenceKey struct{}

// WithFence returns a context for work that is done under a lock.
//
// Before every attempt of a request that writes, the client calls fence. The fence may block, and if it returns an
// error, the request fails with that error. Reads and dry runs are not fenced.
//
// Because a fenced write cannot be sent after the lock is lost, it is safe to wait for a long time. So every request
// under this context is retried while the apiserver is unreachable, until the context ends.
//
// A nil fence turns off both the fence and the waiting. The fence itself is called with such a context.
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
