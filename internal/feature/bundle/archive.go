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

// allowance counts what a layer holds. Folders count too, as one long name can ask for thousands.
type allowance struct {
	names map[string]bool
	bytes int64
}

func (a *allowance) add(name string, size int64) error {
	if a.names == nil {
		a.names = map[string]bool{}
	}
	for ; name != "." && !a.names[name] && len(a.names) <= maxFiles; name = path.Dir(name) {
		a.names[name] = true
	}
	if len(a.names) > maxFiles {
		return errFiles
	}
	if size > maxUnpacked-a.bytes {
		return errUnpacked
	}
	a.bytes += size
	return nil
}

// archive leaves out times, owners and all but one bit of the modes, which differ between checkouts.
func archive(files map[string]file) ([]byte, error) {
	var layer bytes.Buffer
	var used allowance
	zipped := gzip.NewWriter(&layer)
	entries := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(files[name].data)), Mode: 0o644}
		if files[name].executable {
			header.Mode = 0o755
		}
		if err := used.add(name, header.Size); err != nil {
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
		return nil, errPacked
	}
	return layer.Bytes(), nil
}

// extract writes only plain files, so no later path can leave dir through a link.
func extract(layer []byte, dir string) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(layer))
	if err != nil {
		return fmt.Errorf("the bundle is damaged: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	var used allowance
	// Headers that describe no file would be read without end.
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
		if err := used.add(header.Name, header.Size); err != nil {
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
