package release

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

const (
	// partSize keeps each part of a revision within a Secret's limit.
	partSize = 1000 << 10

	contentKey = "content"
	partsKey   = "parts"
	// numberLabel holds the revision that a part belongs to.
	numberLabel = "topoform.io/revision"
)

// content is what a rollback needs of a revision: its objects, with no chart.
type content struct {
	Format    int              `json:"format"`
	Documents []apply.Document `json:"documents"`
	// Generated tells which of the objects' values were drawn.
	Generated render.Generated `json:"generated,omitzero"`
}

// encode writes JSON one document at a time. To hold it whole would take four times its size, at a run's peak.
func (c *content) encode(w io.Writer) error {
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
	fmt.Fprint(w, `],"generated":`)
	defer fmt.Fprint(w, "}")
	return encoder.Encode(c.Generated)
}

func (c *content) objects() (objects, crds []*manifest.Object, err error) {
	for _, document := range c.Documents {
		object := &manifest.Object{Source: document.Source}
		if err := kjson.Unmarshal(document.Object, &object.Object); err != nil {
			return nil, nil, err
		}
		if document.CRD {
			crds = append(crds, object)
		} else {
			objects = append(objects, object)
		}
	}
	return objects, crds, nil
}

func (s store) partName(number, part int) string {
	return fmt.Sprintf("topoform-revision.%s.%d.%d", s.name, number, part)
}

// putRevision stores a revision's content in as many Secrets as it takes.
func (s store) putRevision(ctx context.Context, number int, c *content) error {
	data, err := compress(c.encode)
	if err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk(data, partSize))
	for i, part := range parts {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:   s.partName(number, i),
				Labels: map[string]string{revisionLabel: s.name, numberLabel: strconv.Itoa(number)},
			},
			Type: revisionType,
			Data: map[string][]byte{contentKey: part, partsKey: []byte(strconv.Itoa(len(parts)))},
		}
		_, err := s.secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: storeManager})
		if apierrors.IsAlreadyExists(err) { // From a run that was interrupted.
			_, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: storeManager})
		}
		if err != nil {
			return fmt.Errorf("storing revision %d: %w", number, err)
		}
	}
	return nil
}

func (s store) getRevision(ctx context.Context, number int) (c *content, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("reading revision %d of release %s: %w", number, s.name, err)
		}
	}()
	var data []byte
	for part, parts := 0, 1; part < parts; part++ {
		secret, err := s.secrets.Get(ctx, s.partName(number, part), metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		if parts, err = strconv.Atoi(string(secret.Data[partsKey])); err != nil {
			return nil, err
		}
		data = append(data, secret.Data[contentKey]...)
	}
	if data, err = decompress(data); err != nil {
		return nil, err
	}
	c = &content{}
	return c, json.Unmarshal(data, c)
}

// sweepRevisions deletes the stored content of every revision that the record does not list.
func (r *run) sweepRevisions(ctx context.Context, keep *record) error {
	secrets := r.Cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(r.store.namespace)
	group, ctx := parallel.WithContext(ctx)
	for _, revision := range r.saved.Revisions {
		if keep.newest(func(kept Revision) bool { return kept.Number == revision.Number }) != nil {
			continue
		}
		group.Go(func() error {
			// The parts are counted first and deleted from the last, so that an interruption strands none.
			parts := 0
			for ; ; parts++ {
				if _, err := secrets.Get(ctx, r.store.partName(revision.Number, parts), metav1.GetOptions{}); apierrors.IsNotFound(err) {
					break
				} else if err != nil {
					return err
				}
			}
			for part := parts - 1; part >= 0; part-- {
				if err := secrets.Delete(ctx, r.store.partName(revision.Number, part), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
