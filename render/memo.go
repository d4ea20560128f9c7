package render

import (
	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
)

// Memo lets several renders decode only once the documents that they have in common. Their objects then share
// their content, and must not be changed. The zero value is ready, and safe for concurrent use.
type Memo struct {
	documents parallel.Once[[2]string, document]
	crds      definitionsByFile
}

type definitionsByFile = parallel.Once[chart.CRD, []*manifest.Object]

func (m *Memo) decode(d *document) error {
	decoded, err := m.documents.Do([2]string{d.source, d.text}, func() (document, error) {
		first := *d
		err := first.decode()
		return first, err
	})
	*d = decoded
	return err
}
