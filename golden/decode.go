package golden

import (
	"bytes"
	"crypto/sha256"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

// decoder parses the golden files of one release. Most documents recur in every case, and are parsed once.
type decoder struct {
	parsed parallel.Once[[sha256.Size]byte, []*manifest.Object]
}

func (d *decoder) decode(data []byte) ([]*manifest.Object, error) {
	var objects []*manifest.Object
	for len(data) > 0 {
		end := len(data)
		if i := bytes.Index(data, []byte("\n---\n")); i >= 0 {
			end = i + 1
		}
		parsed, err := d.parsed.Do(sha256.Sum256(data[:end]), func() ([]*manifest.Object, error) {
			return manifest.Parse("a document", data[:end])
		})
		if err != nil {
			return nil, err
		}
		objects, data = append(objects, parsed...), data[end:]
	}
	return objects, nil
}
