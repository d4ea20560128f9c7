package mask

import (
	"sync"

	"github.com/topoform/topoform/manifest"
)

// Vault gathers the secrets that one run encounters, and masks all that it has been given so far. The zero value is
// ready to use. It is safe for concurrent use.
type Vault struct {
	mu      sync.Mutex
	objects []*manifest.Object
	values  []string
	masker  *Masker
}

// Learn adds the values of the Secrets among objects.
func (v *Vault) Learn(objects ...*manifest.Object) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.objects = append(v.objects, objects...)
	v.masker = nil
}

// LearnValues adds secrets that no object holds yet, such as generated passwords.
func (v *Vault) LearnValues(values ...string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.values = append(v.values, values...)
	v.masker = nil
}

// Masker returns a Masker for the secrets that the Vault holds now.
func (v *Vault) Masker() *Masker {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.masker == nil {
		v.masker = New(v.objects, v.values...)
	}
	return v.masker
}

// Text is [Masker.Text].
func (v *Vault) Text(text string) string { return v.Masker().Text(text) }

// Error is [Masker.Error].
func (v *Vault) Error(err error) error { return v.Masker().Error(err) }
