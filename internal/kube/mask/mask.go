// Package mask keeps the values of Secrets out of everything that topoform prints or saves.
package mask

import (
	"slices"
	"sync"

	"github.com/topoform/topoform/manifest"
)

// Hidden stands for a secret. It is constant, so it tells nothing of the value, not even its length.
const Hidden = "***"

// Masker hides the values of a set of Secrets. It is safe for concurrent use. A nil Masker knows no
// values, but still hides the data of a Secret that it is given whole.
type Masker struct {
	index func() *index
}

// New returns a Masker for the Secrets among objects, and for extra values such as generated passwords.
// Pass live Secrets as well as rendered ones: the old value of a key is as secret as the new.
// The objects are first read when something is masked, and nil ones are skipped.
func New(objects []*manifest.Object, extra ...string) *Masker {
	return &Masker{index: sync.OnceValue(func() *index { return newIndex(collect(objects, extra)) })}
}

// Text returns text with every secret in it hidden, in whichever encoding it appears.
func (m *Masker) Text(text string) string {
	spans := urlPasswords(text)
	if m.knowsSecrets() {
		spans = slices.Concat(spans, m.index().find(text), digests(text))
	}
	return hide(text, spans)
}

// Error returns err with its message masked. errors.Is and errors.As see through it.
func (m *Masker) Error(err error) error {
	if err == nil {
		return nil
	}
	if message := m.Text(err.Error()); message != err.Error() {
		return &maskedError{message: message, cause: err}
	}
	return err
}

func (m *Masker) knowsSecrets() bool {
	return m != nil && m.index() != nil
}

type maskedError struct {
	message string
	cause   error
}

func (e *maskedError) Error() string { return e.message }
func (e *maskedError) Unwrap() error { return e.cause }
