package release

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/render"
)

// Inputs can change without changing any object, as when topoform is upgraded or a comment in the chart is edited.
// Such an apply writes nothing to the cluster, so the record keeps the old inputs, and every later run would have to
// render again. The no-op cache remembers on the local disk that the new inputs are as good as the recorded ones.

// maxNoOpEntries bounds the cache. When it is exceeded, the older half of the entries is removed.
const maxNoOpEntries = 4096

// noOpCache is a directory of empty files, each named by a [proposer.noOpKey]. The empty string is a cache that holds
// nothing. Errors are ignored, because a missing entry only costs a render.
type noOpCache string

func (r *Runner) noOpCache() noOpCache {
	if r.CacheDir == "" {
		return ""
	}
	return noOpCache(filepath.Join(r.CacheDir, "unchanged"))
}

// noOpKey hashes the stored record together with the present state of the inputs that it lists, so an entry cannot
// apply after either has changed. The record's random UID keeps a reader of the cache from testing guesses at a secret
// value. The key is "" if there is no cache, or if the inputs cannot be known.
func (p proposer) noOpKey(ctx context.Context, env render.Environment) string {
	if p.noOpCache() == "" {
		return ""
	}
	digest := inputsDigest(p.prepared, env, p.saved.Inputs.APIs)
	if digest == "" {
		return ""
	}
	lookups, err := p.lookups.repeat(ctx, p.saved.Inputs.Lookups)
	if err != nil {
		return ""
	}
	return hashOf([]any{p.saved.UID(), p.saved.Data(), digest, lookups, p.prepared.Spec.Waive, p.Operator})
}

// rememberIfNoOp adds an entry to the cache if a run that skips the render would do and print the same as this one.
func (p proposer) rememberIfNoOp(ctx context.Context, proposed proposal) {
	if p.noOpCache() == "" || len(p.applier.Ahead) > 0 || !p.asksForCurrentRevision() || !p.isNoOp(proposed) {
		return
	}
	recorded, rendered := p.saved.Inputs, proposed.next.Inputs
	sameWarnings := slices.Equal(recorded.Warnings, rendered.Warnings) && len(proposed.warnings) == 0
	if sameWarnings && recorded.covers(rendered) && proposed.survey.Settled(p.started) {
		p.noOpCache().add(p.noOpKey(ctx, proposed.rendered.env))
	}
}

// covers reports whether checking the inputs that in lists also checks all that other lists.
func (in renderInputs) covers(other renderInputs) bool {
	coversAPIs := len(in.APIs) == 0 || len(other.APIs) > 0 && sets.New(in.APIs...).HasAll(other.APIs...)
	queries := sets.New[lookupQuery]()
	for _, lookup := range in.Lookups {
		queries.Insert(lookup.lookupQuery)
	}
	hasNewLookup := slices.ContainsFunc(other.Lookups, func(lookup recordedLookup) bool { return !queries.Has(lookup.lookupQuery) })
	return coversAPIs && !hasNewLookup && in.RenewAt.Equal(other.RenewAt)
}

func (c noOpCache) contains(key string) bool {
	if key == "" {
		return false
	}
	_, err := os.Stat(filepath.Join(string(c), key))
	return err == nil
}

func (c noOpCache) add(key string) {
	if key == "" {
		return
	}
	_ = os.MkdirAll(string(c), 0o700)
	_ = os.WriteFile(filepath.Join(string(c), key), nil, 0o600)
	c.trim(maxNoOpEntries)
}

// trim removes the oldest entries if there are more than limit, and leaves half that many.
func (c noOpCache) trim(limit int) {
	entries, _ := os.ReadDir(string(c))
	if len(entries) <= limit {
		return
	}
	written := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			written[entry.Name()] = info.ModTime()
		}
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return written[b.Name()].Compare(written[a.Name()]) })
	for _, entry := range entries[limit/2:] {
		_ = os.Remove(filepath.Join(string(c), entry.Name()))
	}
}
