package release

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestBackupIsInUTCAndBesideTheFile(t *testing.T) {
	path := writeReleaseFile(t, `releases: [{name: etcd, chart: "builtin:etcd", backup: {schedule: "0 3 * * *", to: backups}}]`)
	file, err := LoadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	backup := file.Releases[0].Backup
	next, err := backup.Next(time.Date(2027, 1, 1, 4, 0, 0, 0, time.FixedZone("east", 2*60*60)))
	if err != nil || !next.Equal(time.Date(2027, 1, 1, 3, 0, 0, 0, time.UTC)) || backup.To != filepath.Join(filepath.Dir(path), "backups") {
		t.Errorf("the next goes to %s at %v: %v", backup.To, next, err)
	}
}

func TestBackupNamesTheMistake(t *testing.T) {
	for keys, want := range map[string]string{
		`chart: c, backup: {to: a}`:                                     "backup.schedule must be like",
		`chart: c, backup: {to: a, schedule: "0 0 30 2 *"}`:             "never comes",
		`chart: c, backup: {to: a, schedule: "TZ=UTC"}`:                 "always in UTC",
		`chart: c, backup: {schedule: "@daily"}`:                        "backup.to must be",
		`chart: c, backup: {schedule: "@daily", to: "gs://a"}`:          "backup.to must be",
		`chart: c, backup: {schedule: "@daily", to: a, keep: -1}`:       "backup.keep cannot be negative",
		`chart: c, backup: {schedule: "@daily", to: a, secret: s3}`:     "only for S3",
		`chart: "builtin:service", backup: {schedule: "@daily", to: a}`: "backup is for builtin:etcd",
	} {
		if _, err := LoadFile(writeReleaseFile(t, "releases: [{name: a, "+keys+"}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", keys, err, want)
		}
	}
}
