// Package sops reads files that were encrypted with SOPS. It recognizes them by their content, not their names.
//
// [Decrypt] decrypts YAML, JSON and binary files with age keys itself, because the SOPS library would link in the SDK
// of every cloud. For any other key type or format it runs the user's sops program. [Redact] needs no key: it replaces
// each encrypted value with a placeholder of the same type.
//
// No error of this package quotes a value or a key.
package sops

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/topoform/topoform/internal/base/text"
)

// Plain is a file without its encryption, its comments and its sops key.
type Plain struct {
	Text []byte
	// Secrets are the values that were encrypted, except booleans. After [Redact], they are the placeholders for
	// strings.
	Secrets []string
	// Opaque is set if SOPS did not encrypt the file as YAML or JSON, so its keys cannot be read without decrypting it.
	Opaque bool
}

// IsEncrypted reports whether data is a SOPS file, even a damaged one.
func IsEncrypted(data []byte) bool {
	data, err := text.Decode(data)
	if err != nil || !bytes.Contains(data, []byte(ciphertextPrefix)) {
		return false
	}
	documents, err := parseDocuments(data)
	if err != nil {
		return macEntry().Match(data)
	}
	return hasMetadata(documents) || flatFormat(data) != ""
}

// Decrypt decrypts a file and verifies its MAC. name is used in errors, and to tell a .json file whose only key is data
// from a binary file.
func Decrypt(name string, data []byte) (Plain, error) { return decrypt(name, data, true) }

// ErrNeedsProgram is returned by [DecryptWithAge] for a file that only the sops program could decrypt.
var ErrNeedsProgram = errors.New("it takes the sops program, which contacts whatever key service the file names")

// DecryptWithAge is like [Decrypt], but never runs the sops program. Use it for files from an untrusted source.
func DecryptWithAge(name string, data []byte) (Plain, error) { return decrypt(name, data, false) }

func decrypt(name string, data []byte, mayRunProgram bool) (Plain, error) {
	plain, err := parseAndReveal(name, data, func(f *file) (Plain, error) { return f.decrypt(mayRunProgram) })
	if err != nil {
		return Plain{}, fmt.Errorf("decrypting %s: %w", name, err)
	}
	return plain, nil
}

// Redact returns a file as [Decrypt] would, but with placeholders for its encrypted values. The placeholders do not
// change when the file is encrypted again.
func Redact(name string, data []byte) (Plain, error) {
	plain, err := parseAndReveal(name, data, (*file).redact)
	if err != nil {
		return Plain{}, fmt.Errorf("reading the encrypted file %s: %w", name, err)
	}
	return plain, nil
}

func parseAndReveal(name string, data []byte, reveal func(*file) (Plain, error)) (Plain, error) {
	data, err := text.Decode(data)
	if err != nil {
		return Plain{}, err
	}
	f, err := parseFile(name, data)
	if err != nil {
		return Plain{}, err
	}
	return reveal(f)
}
