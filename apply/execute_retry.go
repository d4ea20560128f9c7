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

// cacheLag is how long after a write an apiserver or a webhook may still act on the old state. They read schemas,
// limits, roles and policies from caches.
const cacheLag = 5 * time.Second

// recentWrites records when this run last wrote, to tell whether a rejection may be caused by a stale cache.
type recentWrites struct {
	mu      sync.Mutex
	last    time.Time
	schemas map[schema.GroupKind]time.Time
}

func (r *recentWrites) record(op operation) {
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

// mayBeStale reports whether admission in general, and the schema of the given kind, may not yet reflect this run's
// writes.
func (r *recentWrites) mayBeStale(kind schema.GroupKind) (admission, schema bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.last) < cacheLag, time.Since(r.schemas[kind]) < cacheLag
}

// retry repeats an attempt while it fails because something is still starting, such as the chart's own webhook or a new
// CRD. A rejection is retried only while it may come from a cache that has not yet seen this run's writes.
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
		starting := isTemporary(err) || kind == apierr.Unserved
		byOldSchema := staleSchema && (kind == apierr.Malformed || kind == apierr.Invalid)
		byOldAdmission := staleAdmission && dependsOnOtherObjects(err) && kind != apierr.Unauthorized
		if !starting && !byOldSchema && !byOldAdmission {
			return err
		}
		last = err
		if kind == apierr.WebhookDown || backoff.Duration > pollInterval {
			e.applier.reportMasked(Event{Object: op.ID, Message: "retrying: " + err.Error(), Waiting: true, Trouble: true})
		}
		parallel.Sleep(ctx, backoff.Step())
	}
}
