package golden

import (
	"bytes"
	"sync"

	"github.com/topoform/topoform/manifest"
)

// decoder parses the golden files of one release. Most documents recur in every case, and are parsed once.
type decoder struct {
	mutex   sync.Mutex
	parsers map[string]func() ([]*manifest.Object, error)
}

func (d *decoder) decode(data []byte) ([]*manifest.Object, error) {
	var objects []*manifest.Object
	for len(data) > 0 {
		end := len(data)
		if i := bytes.Index(data, []byte("\n---\n")); i >= 0 {
			end = i + 1
		}
		parsed, err := d.parser(data[:end])()
		if err != nil {
			return nil, err
		}
		objects, data = append(objects, parsed...), data[end:]
	}
	return objects, nil
}

func (d *decoder) parser(document []byte) func() ([]*manifest.Object, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	parser, known := d.parsers[string(document)]
	if !known {
		if d.parsers == nil {
			d.parsers = map[string]func() ([]*manifest.Object, error){}
		}
		parser = sync.OnceValues(func() ([]*manifest.Object, error) { return manifest.Parse("a document", document) })
		d.parsers[string(document)] = parser
	}
	return parser
}
