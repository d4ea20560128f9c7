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
