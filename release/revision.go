package release

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// revisionContent is the stored form of a revision. It has everything that a rollback needs, so no chart is required.
type revisionContent struct {
	Format    int              `json:"format"`
	Documents []apply.Document `json:"documents"`
	// Generated says which values in the objects were generated.
	Generated render.Generated `json:"generated,omitzero"`
	// Details is nil for a revision that Helm made, or that an older topoform stored.
	Details *revisionDetails `json:"details,omitempty"`
}

// revisionDetails are the user's values from which a revision was rendered, and the notes that it printed.
type revisionDetails struct {
	Values map[string]any `json:"values"`
	Notes  string         `json:"notes,omitempty"`
	// Secrets are as in [render.Output].
	Secrets []string `json:"secrets,omitempty"`
}

// digest hashes the values. It leaves out the notes, which may change with what a template looks up. It is "" for nil.
func (d *revisionDetails) digest() string {
	if d == nil {
		return ""
	}
	return hashOf([]any{d.Values, d.Secrets})
}

func (d *revisionDetails) secrets() []string {
	if d == nil {
		return nil
	}
	return d.Secrets
}

// encode writes the JSON one document at a time. Encoding it all at once would take four times its size in memory, just
// when a run uses the most.
func (c revisionContent) encode(w io.Writer) error {
	encoder := json.NewEncoder(w)
	fmt.Fprintf(w, `{"format":%d,"documents":[`, c.Format)
	for i, document := range c.Documents {
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		if err := encoder.Encode(document); err != nil {
			return err
		}
	}
	fmt.Fprint(w, `],"details":`)
	if err := encoder.Encode(c.Details); err != nil {
		return err
	}
	fmt.Fprint(w, `,"generated":`)
	defer fmt.Fprint(w, "}")
	return encoder.Encode(c.Generated)
}

// storedRevision is a [revisionContent] with its objects decoded.
type storedRevision struct {
	objects, crds []*manifest.Object
	generated     render.Generated
	details       *revisionDetails
}

func (c revisionContent) decode() (storedRevision, error) {
	stored := storedRevision{generated: c.Generated, details: c.Details}
	for _, document := range c.Documents {
		object := &manifest.Object{Source: document.Source}
		if err := kjson.Unmarshal(document.Object, &object.Object); err != nil {
			return storedRevision{}, err
		}
		if document.CRD {
			stored.crds = append(stored.crds, object)
		} else {
			stored.objects = append(stored.objects, object)
		}
	}
	return stored, nil
}

func (r *run) putRevision(ctx context.Context, number int, c revisionContent) error {
	data, err := compress(c.encode)
	if err != nil {
		return err
	}
	return r.store.PutRevision(ctx, number, data)
}

// getRevision reads a stored revision, and adds its secret values to those that the run masks.
func (r *run) getRevision(ctx context.Context, number int) (storedRevision, error) {
	stored, err := r.readRevision(ctx, number)
	if err != nil {
		return storedRevision{}, fmt.Errorf("reading revision %d of release %s: %w", number, r.store.Name, err)
	}
	r.secrets.Learn(stored.objects...)
	r.secrets.LearnValues(slices.Concat(stored.generated.Secrets(), stored.details.secrets())...)
	return stored, nil
}

func (r *run) readRevision(ctx context.Context, number int) (storedRevision, error) {
	data, err := r.store.GetRevision(ctx, number)
	if err != nil {
		return storedRevision{}, err
	}
	data, err = decompress(data)
	if err != nil {
		return storedRevision{}, err
	}
	var c revisionContent
	if err := json.Unmarshal(data, &c); err != nil {
		return storedRevision{}, err
	}
	return c.decode()
}

// lastApplied returns each object as it was last applied, or nil if no revision is stored.
func (r *run) lastApplied(ctx context.Context) (*apply.Desired, error) {
	newest, found := r.saved.newestStored()
	if !found {
		return nil, nil
	}
	stored, err := r.getRevision(ctx, newest.Number)
	if err != nil {
		return nil, cluster.IgnoreNotFound(err)
	}
	worked, found := r.saved.findNewest(func(revision Revision) bool { return revision.Stored && revision.succeeded() })
	if found && worked.Number != newest.Number {
		earlier, err := r.getRevision(ctx, worked.Number)
		if cluster.IgnoreNotFound(err) != nil {
			return nil, err
		}
		stored.objects = r.revertUnwritten(stored.objects, earlier.objects)
	}
	served := slices.DeleteFunc(stored.objects, func(object *manifest.Object) bool {
		_, served := r.api.Resource(object.GroupVersionKind())
		return !served
	})
	return r.applier.Desire(served, stored.crds)
}

// revertUnwritten returns the objects of a failed revision, with the earlier revision's version of each object that the
// failed one did not get to write.
func (r *run) revertUnwritten(failed, earlier []*manifest.Object) []*manifest.Object {
	objects := byID(slices.DeleteFunc(failed, (*manifest.Object).IsHook))
	before := byID(slices.DeleteFunc(earlier, (*manifest.Object).IsHook))
	for _, entry := range r.saved.Inventory {
		if entry.Role == apply.Applied && entry.Hash == "" && before[entry.ID] != nil {
			objects[entry.ID] = before[entry.ID]
		}
	}
	return slices.Collect(maps.Values(objects))
}

// deleteUnlistedRevisions deletes the stored content of every revision that the record does not list.
func (r *run) deleteUnlistedRevisions(ctx context.Context, keep record) error {
	group, ctx := parallel.WithContext(ctx)
	for _, revision := range r.saved.Revisions {
		if !slices.ContainsFunc(keep.Revisions, func(kept Revision) bool { return kept.Number == revision.Number }) {
			group.Go(func() error { return r.store.DeleteRevision(ctx, revision.Number) })
		}
	}
	return group.Wait()
}
