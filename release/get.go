package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/topoform/topoform/manifest"
)

// GetOptions say what [Runner.Get] returns.
type GetOptions struct {
	// Revision is the revision to read. Zero means the newest that is stored.
	Revision int
	// ShowSecrets leaves secret values unmasked.
	ShowSecrets bool
}

// Contents is what a revision applied, and what it was made from.
type Contents struct {
	Revision Revision
	// Objects includes the hooks. CRDs are those of the chart's crds/.
	Objects, CRDs []*manifest.Object
	// Values are the user's values, merged and computed, without the chart's defaults. For a revision that Helm made or
	// an older topoform stored, Values is nil and Notes is empty.
	Values map[string]any
	Notes  string
}

// Get reads a stored revision. It needs no chart, no values file and no decryption key.
func (r *Runner) Get(ctx context.Context, namespace, name string, options GetOptions) (*Contents, error) {
	run, err := r.startRun(ctx, namespace, name, false)
	if err != nil {
		return nil, err
	}
	newest, _ := run.saved.newestStored()
	revision, err := run.findStoredRevision(cmp.Or(options.Revision, newest.Number, run.saved.current().Number))
	if err != nil {
		return nil, err
	}
	stored, err := run.getRevision(ctx, revision.Number)
	if err != nil {
		return nil, err
	}
	contents := Contents{Revision: revision, Objects: stored.objects, CRDs: stored.crds}
	if stored.details != nil {
		contents.Values, contents.Notes = stored.details.Values, stored.details.Notes
	}
	if !options.ShowSecrets {
		contents = run.maskContents(ctx, contents)
	}
	return &contents, nil
}

func (r *run) findStoredRevision(number int) (Revision, error) {
	revision, found := r.saved.findNewest(func(revision Revision) bool { return revision.Number == number })
	switch {
	case !r.saved.hasRevision():
		return revision, notFoundError(r.store)
	case !found:
		return revision, fmt.Errorf("release %s has no revision %d: topoform history %[1]s lists those that are kept", r.store.Name, number)
	case !revision.Stored:
		return revision, fmt.Errorf("revision %d of release %s is not stored: it is still being applied, or was interrupted", number, r.store.Name)
	}
	return revision, nil
}

// learnLookedUpSecrets reads the Secrets that the chart has looked up, so that their values are masked. A template may
// have copied them into a stored revision that is about to be shown.
func (r *run) learnLookedUpSecrets(ctx context.Context) {
	lookups := r.newLookupCache()
	for _, lookup := range r.saved.Inputs.Lookups {
		if lookup.Kind == "Secret" {
			_, _ = lookups.get(ctx, lookup.lookupQuery) // The Secret may be gone, or no longer readable.
		}
	}
}

func (r *run) maskContents(ctx context.Context, c Contents) Contents {
	r.learnLookedUpSecrets(ctx)
	masker := r.secrets.Masker()
	c.Objects = slices.Clone(c.Objects)
	for i, object := range c.Objects {
		c.Objects[i] = masker.Object(object)
	}
	if c.Values != nil {
		c.Values = masker.Values(c.Values)
	}
	c.Notes = masker.Text(c.Notes)
	return c
}
