package release

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Backup asks the operator to back up a release of builtin:etcd.
type Backup struct {
	// Schedule has the syntax of a CronJob's schedule, and is in UTC.
	Schedule string `json:"schedule"`
	// To is a directory, or s3://BUCKET/PREFIX.
	To string `json:"to"`
	// Keep is how many backups to keep. If it is zero, no backup is deleted.
	Keep int `json:"keep,omitempty"`
	// Secret names a Secret in the release's namespace with the settings for S3. If it is empty, they are read from the
	// operator's environment variables.
	Secret string `json:"secret,omitempty"`
}

// Next returns when the first backup after a time is due.
func (b *Backup) Next(after time.Time) (time.Time, error) {
	if strings.Contains(b.Schedule, "TZ=") {
		return time.Time{}, errors.New("backup.schedule is always in UTC")
	}
	schedule, err := cron.ParseStandard(b.Schedule)
	if err != nil {
		return time.Time{}, fmt.Errorf(`backup.schedule must be like "0 * * * *" or @daily: %w`, err)
	}
	next := schedule.Next(after.UTC())
	if next.IsZero() {
		return time.Time{}, fmt.Errorf("backup.schedule %q never comes", b.Schedule)
	}
	return next, nil
}

func (b *Backup) validate(chart string) error {
	if b == nil {
		return nil
	}
	address, inS3 := strings.CutPrefix(b.To, "s3://")
	switch {
	case strings.HasPrefix(chart, "builtin:") && chart != "builtin:etcd":
		return fmt.Errorf("backup is for builtin:etcd, not for %s", chart)
	case address == "" || strings.Contains(address, "://"):
		return errors.New("backup.to must be a directory or s3://BUCKET/PREFIX")
	case b.Keep < 0:
		return errors.New("backup.keep cannot be negative")
	case b.Secret != "" && (!inS3 || validation.IsDNS1123Subdomain(b.Secret) != nil):
		return errors.New("backup.secret must be the name of a Secret, and is only for S3")
	}
	_, err := b.Next(time.Now())
	return err
}
