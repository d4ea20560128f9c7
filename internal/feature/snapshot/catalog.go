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

// Name is all that is known of a backup without reading it, as in db_etcd_20270104T154200Z_r1234.db.
// Neither a namespace nor a release can have an underscore.
type Name struct {
	Namespace, Release string
	Time               time.Time
	Revision           int64
}

func (n Name) String() string {
	return fmt.Sprintf("%s_%s_%s_r%d%s", n.Namespace, n.Release, n.Time.UTC().Format(timeLayout), n.Revision, extension)
}

// ParseName reads exactly what [Name.String] writes.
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
	return only(all, namespace, release), err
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

func only(names []Name, namespace, release string) []Name {
	return slices.DeleteFunc(slices.Clone(names), func(n Name) bool { return n.Namespace != namespace || n.Release != release })
}

func byRevision(a, b Name) int { return cmp.Compare(a.Revision, b.Revision) }

// Find returns the snapshot at a location, or if that is a folder, the release's last backup in it.
func Find(ctx context.Context, location string, settings Settings, namespace, release string) (File, error) {
	info, err := os.Stat(location)
	if isDir := err == nil && info.IsDir(); !isDir && (strings.HasSuffix(location, extension) || !strings.Contains(location, "://")) {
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
	own := only(all, namespace, release)
	b, isBucket := store.(*bucket)
	switch {
	case len(all) == 0 && isBucket && b.prefix != "" && !strings.HasSuffix(location, "/"):
		return At(location, settings)
	case len(all) == 0:
		return File{}, fmt.Errorf("%s has no backups", location)
	case len(own) == 0:
		return File{}, fmt.Errorf("%s has no backup of %s/%s. To restore that of another release, name the file, such as %s",
			location, namespace, release, store.location(all[len(all)-1].String()))
	}
	last, furthest := own[len(own)-1], slices.MaxFunc(own, byRevision)
	if furthest.Revision > last.Revision {
		return File{}, fmt.Errorf("the last backup is behind an earlier one, as when a cluster has started again empty: name either %s or %s",
			store.location(furthest.String()), store.location(last.String()))
	}
	return File{store, last.String()}, nil
}

// Prune deletes all but the last keep of a release's backups. It spares any that is ahead of the last one, or a
// cluster that had started again empty would soon push out every copy of the data.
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
