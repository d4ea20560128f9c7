package golden

import (
	"bytes"
	"crypto/sha256"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

// decoder parses the golden files of one release. Most documents appear in every file, and are parsed only once.
type decoder struct {
	documents parallel.Recent[[sha256.Size]byte, []*manifest.Object]
}

func (d *decoder) decode(data []byte) ([]*manifest.Object, error) {
	var objects []*manifest.Object
	for len(data) > 0 {
		document := data
		if i := bytes.Index(data, []byte("\n---\n")); i >= 0 {
			document = data[:i+1]
		}
		data = data[len(document):]
		parsed, err := d.documents.Do(sha256.Sum256(document), func() ([]*manifest.Object, error) {
			return manifest.Parse("a document", document)
		})
		if err != nil {
			return nil, err
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}
