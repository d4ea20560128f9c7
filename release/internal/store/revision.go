package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
)

// A revision is stored in as many Secrets as it takes. Part 0 says how many parts there are, and which of two series of
// names the others have. To replace a revision, the new parts are written under the names that are not in use, and
// part 0 is updated last. So a run that is killed leaves either the old content or the new, and never a mixture.

const (
	// partSize keeps each part of a revision within a Secret's limit.
	partSize = 1000 << 10

	revisionType corev1.SecretType = "topoform.io/revision"

	contentKey = "content"
	partsKey   = "parts"
	seriesKey  = "series"
	// revisionLabel holds the release's name, and numberLabel the number of the revision that a part belongs to.
	revisionLabel = "topoform.io/revision-of"
	numberLabel   = "topoform.io/revision"
)

// series is a prefix of the part's number in the names of all parts but part 0.
type series string

const (
	mainSeries      series = ""
	alternateSeries series = "b"
)

func (s Store) partName(number int, in series, part int) string {
	if part == 0 {
		in = mainSeries
	}
	return fmt.Sprintf("topoform-revision.%s.%d.%s%d", s.Name, number, in, part)
}

// splitRevision returns the Secrets that hold data, in order.
func (s Store) splitRevision(number int, in series, data []byte) []*corev1.Secret {
	chunks := slices.Collect(slices.Chunk(data, partSize))
	parts := make([]*corev1.Secret, len(chunks))
	for i, chunk := range chunks {
		parts[i] = &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:   s.partName(number, in, i),
				Labels: map[string]string{revisionLabel: s.Name, numberLabel: strconv.Itoa(number)},
			},
			Type: revisionType,
			Data: map[string][]byte{contentKey: chunk, partsKey: []byte(strconv.Itoa(len(chunks)))},
		}
	}
	if in != mainSeries {
		parts[0].Data[seriesKey] = []byte(in)
	}
	return parts
}

// PutRevision stores a revision's content, which must not be empty. It replaces any earlier content atomically.
func (s Store) PutRevision(ctx context.Context, number int, data []byte) error {
	parts := s.splitRevision(number, mainSeries, data)
	_, err := s.secrets().Create(ctx, parts[0], metav1.CreateOptions{FieldManager: fieldManager})
	switch {
	case err == nil:
		err = s.writeParts(ctx, parts[1:])
	case apierrors.IsAlreadyExists(err):
		err = s.replaceRevision(ctx, number, data)
	}
	if err != nil {
		return fmt.Errorf("storing revision %d: %w", number, err)
	}
	return nil
}

func (s Store) replaceRevision(ctx context.Context, number int, data []byte) error {
	head, err := s.secrets().Get(ctx, s.partName(number, mainSeries, 0), metav1.GetOptions{})
	if err != nil {
		return err
	}
	used, free := mainSeries, alternateSeries
	if series(head.Data[seriesKey]) == alternateSeries {
		used, free = alternateSeries, mainSeries
	}
	parts := s.splitRevision(number, free, data)
	if err := s.writeParts(ctx, parts[1:]); err != nil {
		return err
	}
	if _, err := s.secrets().Update(ctx, parts[0], metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
		return err
	}
	return s.deleteSeries(ctx, number, used)
}

// writeParts writes the parts in order, over any that an interrupted run has left.
func (s Store) writeParts(ctx context.Context, parts []*corev1.Secret) error {
	for _, part := range parts {
		_, err := s.secrets().Create(ctx, part, metav1.CreateOptions{FieldManager: fieldManager})
		if apierrors.IsAlreadyExists(err) {
			_, err = s.secrets().Update(ctx, part, metav1.UpdateOptions{FieldManager: fieldManager})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// GetRevision returns the content that PutRevision was given.
func (s Store) GetRevision(ctx context.Context, number int) ([]byte, error) {
	head, err := s.secrets().Get(ctx, s.partName(number, mainSeries, 0), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	count, err := strconv.Atoi(string(head.Data[partsKey]))
	if err != nil {
		return nil, err
	}
	data := head.Data[contentKey]
	for part := 1; part < count; part++ {
		secret, err := s.secrets().Get(ctx, s.partName(number, series(head.Data[seriesKey]), part), metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		data = append(data, secret.Data[contentKey]...)
	}
	return data, nil
}

// DeleteRevision deletes all parts of a revision, including any that an interrupted run has left.
func (s Store) DeleteRevision(ctx context.Context, number int) error {
	group := parallel.NewGroup(-1)
	group.Go(func() error { return s.deletePart(ctx, s.partName(number, mainSeries, 0)) })
	group.Go(func() error { return s.deleteSeries(ctx, number, mainSeries) })
	group.Go(func() error { return s.deleteSeries(ctx, number, alternateSeries) })
	return group.Wait()
}

// deleteSeries counts the parts of a series and deletes them from the last to the first. If it is interrupted, the
// remaining parts have no gap, so the next attempt finds them all.
func (s Store) deleteSeries(ctx context.Context, number int, in series) error {
	var names []string
	for part := 1; ; part++ {
		name := s.partName(number, in, part)
		_, err := s.secretMetadata().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			break
		}
		if err != nil {
			return err
		}
		names = append(names, name)
	}
	for _, name := range slices.Backward(names) {
		if err := s.deletePart(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (s Store) deletePart(ctx context.Context, name string) error {
	return cluster.IgnoreNotFound(s.secretMetadata().Delete(ctx, name, metav1.DeleteOptions{}))
}
