// Package mask keeps the values of Secrets out of everything that topoform prints or saves.
//
// A [Masker] is built from a set of Secrets. collect.go chooses which values and parts of values to search for,
// encodings.go and checksum.go add their encoded forms, and index.go finds all of them in one pass. [Masker.Text] masks
// free text, and [Masker.Object] masks an object field by field. A [Vault] gathers Secrets during a run.
//
// Masking is a heuristic. It covers the encodings that charts and the apiserver commonly use, not every transformation.
package mask

import (
	"slices"
	"sync"

	"github.com/topoform/topoform/manifest"
)

// Hidden replaces a secret. It is constant, so it reveals nothing about the value, not even its length.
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
	return &Masker{index: sync.OnceValue(func() *index { return newIndex(collectPatterns(objects, extra)) })}
}

// Text returns text with the known secrets hidden, including their escaped, base64 and hex forms.
func (m *Masker) Text(text string) string {
	spans := findURLPasswords(text)
	if m.knowsSecrets() {
		spans = slices.Concat(spans, m.index().find(text), findDigests(text))
	}
	return hideSpans(text, spans)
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
