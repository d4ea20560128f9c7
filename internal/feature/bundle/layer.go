package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
)

// file is one entry of the layer.
type file struct {
	data       []byte
	executable bool
}

// sizeBudget enforces the limits on a layer's size and number of entries. Directories count as entries, because one
// long path can create thousands of them.
type sizeBudget struct {
	names map[string]bool
	bytes int64
}

func (b *sizeBudget) add(name string, size int64) error {
	if b.names == nil {
		b.names = map[string]bool{}
	}
	for ; name != "." && !b.names[name] && len(b.names) <= maxFiles; name = path.Dir(name) {
		b.names[name] = true
	}
	if len(b.names) > maxFiles {
		return errTooManyFiles
	}
	if size > maxUnpacked-b.bytes {
		return errUnpackedTooLarge
	}
	b.bytes += size
	return nil
}

// packLayer returns the files as a tar.gz. It omits times, owners and every mode bit but the executable one, because
// those differ between checkouts and would change the digest.
func packLayer(files map[string]file) ([]byte, error) {
	var layer bytes.Buffer
	var budget sizeBudget
	zipped := gzip.NewWriter(&layer)
	entries := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(files[name].data)), Mode: 0o644}
		if files[name].executable {
			header.Mode = 0o755
		}
		if err := budget.add(name, header.Size); err != nil {
			return nil, err
		}
		if err := entries.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := entries.Write(files[name].data); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(entries.Close(), zipped.Close()); err != nil {
		return nil, err
	}
	if layer.Len() > MaxPacked {
		return nil, errPackedTooLarge
	}
	return layer.Bytes(), nil
}

// extractLayer unpacks a layer into dir. It accepts only regular files, so that no path can escape through a link.
func extractLayer(layer []byte, dir string) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(layer))
	if err != nil {
		return fmt.Errorf("the bundle is damaged: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	var budget sizeBudget
	// Limit the whole stream too, or an endless run of tar metadata headers would bypass the budget.
	const roomForHeaders = maxFiles * 4 << 10
	for entries := tar.NewReader(io.LimitReader(unzipped, maxUnpacked+roomForHeaders)); ; {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the bundle is damaged: %w", err)
		case !fs.ValidPath(header.Name):
			return fmt.Errorf("the bundle has the entry %q, which is outside it", header.Name)
		case header.Typeflag != tar.TypeReg:
			return fmt.Errorf("the bundle has the entry %q, which is not a plain file", header.Name)
		}
		if err := budget.add(header.Name, header.Size); err != nil {
			return err
		}
		if err := extractFile(root, header, entries); err != nil {
			return fmt.Errorf("unpacking the bundle: %w", err)
		}
	}
}

func extractFile(root *os.Root, header *tar.Header, data io.Reader) error {
	if err := root.MkdirAll(path.Dir(header.Name), 0o700); err != nil {
		return err
	}
	created, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(0o600|header.Mode&0o100))
	if err != nil {
		return err
	}
	_, err = io.Copy(created, data)
	return errors.Join(err, created.Close())
}
