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

// Bundle is all that a release from a bundle may read. Its author need not be whoever runs it, so it reaches no
// other file and no server.
type Bundle struct {
	// Files is the folder that holds the release file and all that it names.
	Files string
	// Archives is the folder that holds each remote chart, named by the hexadecimal part of its digest.
	Archives string
	// Variables names the environment variables that it may read. A * stands for any text.
	Variables []string
	// PostRenderer lets it run one.
	PostRenderer bool
	// SOPS lets the sops program open its files. Without it, only plain age keys are tried.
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

// revealer returns how a release opens its encrypted files. b is nil for one that is from no bundle.
func (b *Bundle) revealer(redact bool) func(name string, data []byte) (sops.Plain, error) {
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

// MayRead reports whether a release may read an environment variable. One that is from no bundle may read all.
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
