package render

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/render/remote"
)

// Bundle lists everything that a release from a bundle may read. The bundle's author may not be the person who runs it,
// so it can read no other file and contact no server.
type Bundle struct {
	// Files is the directory that holds the release file and every file that it names.
	Files string
	// Archives is the directory that holds each remote chart, named by the hexadecimal part of its digest.
	Archives string
	// Variables lists the environment variables that the bundle may read. A * matches any text.
	Variables []string
	// PostRenderer allows the bundle to run a post-renderer.
	PostRenderer bool
	// SOPS allows the sops program to decrypt the bundle's files. Without it, only plain age keys are tried.
	SOPS bool
}

// SOPSNotAllowedError is returned for a bundle's file that only the sops program can open, unless [Bundle.SOPS] is set.
type SOPSNotAllowedError struct{ Err error }

func (e *SOPSNotAllowedError) Error() string { return e.Err.Error() }
func (e *SOPSNotAllowedError) Unwrap() error { return e.Err }

// VariableNotAllowedError is returned when a bundle reads an environment variable that [Bundle.Variables] does not list.
type VariableNotAllowedError struct{ Name string }

func (e *VariableNotAllowedError) Error() string {
	return "the bundle reads the environment variable " + e.Name
}

// decryptFunc returns the function that decrypts a release's files. b is nil for a release that is not from a bundle.
func (b *Bundle) decryptFunc(redact bool) func(name string, data []byte) (sops.Plain, error) {
	switch {
	case redact:
		return sops.Redact
	case b == nil || b.SOPS:
		return sops.Decrypt
	}
	return func(name string, data []byte) (sops.Plain, error) {
		plain, err := sops.DecryptWithAge(name, data)
		if errors.Is(err, sops.ErrNeedsProgram) {
			err = &SOPSNotAllowedError{Err: err}
		}
		return plain, err
	}
}

// MayRead reports whether a release may read an environment variable. If b is nil, it may read all of them.
func (b *Bundle) MayRead(variable string) bool {
	return b == nil || slices.ContainsFunc(b.Variables, func(pattern string) bool {
		matches, _ := path.Match(pattern, variable)
		return matches
	})
}

func (b *Bundle) fetch(_ context.Context, ref remote.Reference) (remote.Archive, error) {
	sum, err := digest.Parse(ref.Digest)
	if err != nil {
		return remote.Archive{}, errors.New("it is not in the bundle, whose lock does not pin it")
	}
	data, err := os.ReadFile(filepath.Join(b.Archives, sum.Encoded()))
	if errors.Is(err, fs.ErrNotExist) || err == nil && digest.FromBytes(data) != sum {
		err = fmt.Errorf("the bundle has no archive with the digest %s", sum)
	}
	return remote.Archive{Data: data, Version: ref.Version}, err
}

// AllowVariable returns a [VariableNotAllowedError] unless the release may read the environment variable.
func (b *Bundle) AllowVariable(name string) error {
	if !b.MayRead(name) {
		return &VariableNotAllowedError{Name: name}
	}
	return nil
}
