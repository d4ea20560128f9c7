package render

import "sync"

// Memo lets several renders decode only once the documents that they have in common. Their objects then share
// their content, and must not be changed. The zero value is ready, and safe for concurrent use.
type Memo struct {
	documents, crds sync.Map
}

// once returns what compute gives for the first caller with that key.
func once[T any](results *sync.Map, key any, compute func() (T, error)) (T, error) {
	result, _ := results.LoadOrStore(key, sync.OnceValues(compute))
	return result.(func() (T, error))()
}

func (m *Memo) decode(d *document) error {
	decoded, err := once(&m.documents, [2]string{d.source, d.text}, func() (document, error) {
		first := *d
		err := first.decode()
		return first, err
	})
	*d = decoded
	return err
}
