// Package sops reads the files that SOPS has encrypted, which it knows by their content.
//
// [Decrypt] opens YAML, JSON and binary files with age keys itself, since SOPS's own library would bring every
// cloud's SDK. For any other key or format it runs the user's sops. [Redact] needs no key: it puts a placeholder of
// the same type where each encrypted value was.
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
	// Secrets are the values that were encrypted, but for true and false. From [Redact], they are the placeholders
	// for text.
	Secrets []string
	// Opaque is set for a file that is neither YAML nor JSON to SOPS, so that its keys cannot be read without decrypting it.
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

// Decrypt opens a file and verifies that nobody has changed it without the key. Its name is for errors, and
// tells a .json file whose only key is data from a binary one.
func Decrypt(name string, data []byte) (Plain, error) { return decrypt(name, data, true) }

// ErrNeedsProgram is from [DecryptWithAge], for a file that only the sops program may open.
var ErrNeedsProgram = errors.New("it takes the sops program, which contacts whatever key service the file names")

// DecryptWithAge is [Decrypt] for a file from someone else. It never runs sops.
func DecryptWithAge(name string, data []byte) (Plain, error) { return decrypt(name, data, false) }

func decrypt(name string, data []byte, mayRunProgram bool) (Plain, error) {
	plain, err := open(name, data, func(f *file) (Plain, error) { return f.decrypt(mayRunProgram) })
	if err != nil {
		return Plain{}, fmt.Errorf("decrypting %s: %w", name, err)
	}
	return plain, nil
}

// Redact returns a file as [Decrypt] would, but with placeholders for its encrypted values. They stay the same
// when the file is encrypted anew.
func Redact(name string, data []byte) (Plain, error) {
	plain, err := open(name, data, (*file).redact)
	if err != nil {
		return Plain{}, fmt.Errorf("reading the encrypted file %s: %w", name, err)
	}
	return plain, nil
}

func open(name string, data []byte, reveal func(*file) (Plain, error)) (Plain, error) {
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
