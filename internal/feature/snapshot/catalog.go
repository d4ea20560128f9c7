package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	timeLayout = "20060102T150405Z"
	extension  = ".db"
)

// Name is the parsed file name of a backup, such as db_etcd_20270104T154200Z_r1234.db. The underscore is a safe
// separator, because neither a namespace nor a release name can contain one.
type Name struct {
	Namespace, Release string
	Time               time.Time
	Revision           int64
}

func (n Name) String() string {
	return fmt.Sprintf("%s_%s_%s_r%d%s", n.Namespace, n.Release, n.Time.UTC().Format(timeLayout), n.Revision, extension)
}

// ParseName parses a file name, and reports whether it is exactly what [Name.String] would write.
func ParseName(file string) (Name, bool) {
	parts := strings.Split(strings.TrimSuffix(file, extension), "_")
	if len(parts) != 4 {
		return Name{}, false
	}
	n := Name{Namespace: parts[0], Release: parts[1]}
	n.Time, _ = time.Parse(timeLayout, parts[2])
	n.Revision, _ = strconv.ParseInt(strings.TrimPrefix(parts[3], "r"), 10, 64)
	return n, n.String() == file
}

// List returns a release's backups, oldest first.
func List(ctx context.Context, store Store, namespace, release string) ([]Name, error) {
	all, err := listAll(ctx, store)
	return filterByRelease(all, namespace, release), err
}

func listAll(ctx context.Context, store Store) (names []Name, err error) {
	files, err := store.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", store.location(""), err)
	}
	for _, file := range files {
		if name, ok := ParseName(file); ok {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b Name) int { return cmp.Or(a.Time.Compare(b.Time), byRevision(a, b)) })
	return names, nil
}

func filterByRelease(names []Name, namespace, release string) []Name {
	return slices.DeleteFunc(slices.Clone(names), func(n Name) bool { return n.Namespace != namespace || n.Release != release })
}

func byRevision(a, b Name) int { return cmp.Compare(a.Revision, b.Revision) }

// Find returns the snapshot at a location. If the location is a directory, it returns the release's latest backup
// there.
func Find(ctx context.Context, location string, settings Settings, namespace, release string) (File, error) {
	info, err := os.Stat(location)
	isDir := err == nil && info.IsDir()
	looksLikeFile := strings.HasSuffix(location, extension) || !strings.Contains(location, "://")
	if !isDir && looksLikeFile {
		return At(location, settings)
	}
	store, err := Open(location, settings)
	if err != nil {
		return File{}, err
	}
	all, err := listAll(ctx, store)
	if err != nil {
		return File{}, err
	}
	own := filterByRelease(all, namespace, release)
	b, isBucket := store.(*bucket)
	switch {
	case len(all) == 0 && isBucket && b.prefix != "" && !strings.HasSuffix(location, "/"):
		// Nothing is below this prefix, so it may be an object whose name lacks the usual extension.
		return At(location, settings)
	case len(all) == 0:
		return File{}, fmt.Errorf("%s has no backups", location)
	case len(own) == 0:
		return File{}, fmt.Errorf("%s has no backup of %s/%s. To restore that of another release, name the file, such as %s",
			location, namespace, release, store.location(all[len(all)-1].String()))
	}
	last, highest := own[len(own)-1], slices.MaxFunc(own, byRevision)
	if highest.Revision > last.Revision {
		return File{}, fmt.Errorf("the last backup is behind an earlier one, as when a cluster has started again empty: name either %s or %s",
			store.location(highest.String()), store.location(last.String()))
	}
	return File{store, last.String()}, nil
}

// Prune deletes a release's backups except for the latest keep. It also keeps any with a higher revision than the
// latest. Otherwise, the backups of a cluster that restarted empty would soon replace every copy of the data.
func Prune(ctx context.Context, store Store, namespace, release string, keep int) error {
	names, err := List(ctx, store, namespace, release)
	if err != nil || keep < 1 || len(names) <= keep {
		return err
	}
	for _, name := range names[:len(names)-keep] {
		if name.Revision > names[len(names)-1].Revision {
			continue
		}
		if err := store.remove(ctx, name.String()); err != nil {
			return fmt.Errorf("deleting %s: %w", store.location(name.String()), err)
		}
	}
	return nil
}
