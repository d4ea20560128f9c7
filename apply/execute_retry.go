package apply

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// cacheLag is how long an apiserver or a webhook may go on judging by the state before a write. They read schemas,
// limits, roles and policies from caches.
const cacheLag = 5 * time.Second

// recentWrites tells whether a refusal may rest on such a cache.
type recentWrites struct {
	mu      sync.Mutex
	last    time.Time
	schemas map[schema.GroupKind]time.Time
}

func (r *recentWrites) note(op operation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = time.Now()
	if op.changesSchema() {
		if r.schemas == nil {
			r.schemas = map[schema.GroupKind]time.Time{}
		}
		r.schemas[kinds.DefinedBy(op.want.Object)] = r.last
	}
}

// mayBeStale reports on admission at large, and on the schema of one kind.
func (r *recentWrites) mayBeStale(kind schema.GroupKind) (admission, schema bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.last) < cacheLag, time.Since(r.schemas[kind]) < cacheLag
}

// retry repeats an attempt for as long as it fails on something that is still coming up, such as the chart's own
// webhook. A refusal is repeated only while it may come from a cache that has yet to see our own writes.
func (e executor) retry(ctx context.Context, op operation, attempt func(schemaMayBeStale bool) error) error {
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: time.Second}
	var last error
	for {
		_, staleSchema := e.recent.mayBeStale(op.GroupKind())
		err := attempt(staleSchema)
		if err != nil && last != nil && ctx.Err() != nil {
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		}
		staleAdmission, _ := e.recent.mayBeStale(op.GroupKind()) // Another object of this step may just have been written.
		kind := apierr.Classify(err)
		comingUp := isPassing(err) || kind == apierr.Unserved
		outdated := staleSchema && (kind == apierr.Malformed || kind == apierr.Invalid) ||
			staleAdmission && dependsOnOtherObjects(err) && kind != apierr.Unauthorized
		if !comingUp && !outdated {
			return err
		}
		last = err
		if kind == apierr.WebhookDown || backoff.Duration > pollInterval {
			e.applier.reportMasked(Event{Object: op.ID, Message: "retrying: " + err.Error(), Waiting: true, Trouble: true})
		}
		parallel.Sleep(ctx, backoff.Step())
	}
}
