package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/topoform/topoform/manifest"
)

// Membership is a [Resizer]'s report on the members of a StatefulSet.
type Membership struct {
	Set          manifest.ID   `json:"set"`
	Quorum       bool          `json:"quorum"`
	Members      []Member      `json:"members,omitempty"`
	Alarms       []Alarm       `json:"alarms,omitempty"`
	Certificates []Certificate `json:"certificates,omitempty"`
	LastBackup   *Backup       `json:"lastBackup,omitempty"`

	// Problems make the StatefulSet unhealthy even if its pods are ready. They never quote anything secret.
	Problems []string `json:"problems,omitempty"`
	// Failed is set if the problems are failures, as opposed to a change that is still in progress.
	Failed bool `json:"failed,omitempty"`
	// Unknown says why the members could not be queried.
	Unknown string `json:"unknown,omitempty"`
}

// MemberRole is a member's part in the quorum.
type MemberRole string

// The roles.
const (
	Leader   MemberRole = "leader"
	Follower MemberRole = "follower"
	Learner  MemberRole = "learner"
)

// Member is one pod of a [Membership]. ID and Role are only known while the cluster has a quorum.
type Member struct {
	Name    string     `json:"name"`
	ID      string     `json:"id,omitempty"`
	Role    MemberRole `json:"role,omitempty"`
	Up      bool       `json:"up"`
	Trouble string     `json:"trouble,omitempty"`
	Zone    string     `json:"zone,omitempty"`
	Witness bool       `json:"witness,omitempty"`
	Version string     `json:"version,omitempty"`
	// SizeBytes is the database size, which counts against QuotaBytes. A defragmentation would reduce it to InUseBytes.
	SizeBytes  int64 `json:"sizeBytes,omitempty"`
	InUseBytes int64 `json:"inUseBytes,omitempty"`
	QuotaBytes int64 `json:"quotaBytes,omitempty"`
}

// Alarm is an alarm that a member has raised.
type Alarm struct {
	Member string `json:"member"`
	Type   string `json:"type"`
}

// Certificate describes a certificate that the members or their clients use.
type Certificate struct {
	Name      string    `json:"name"`
	Serial    string    `json:"serial"`
	NotBefore time.Time `json:"notBefore"`
	NotAfter  time.Time `json:"notAfter"`
}

// Backup is a copy of the members' data.
type Backup struct {
	Location string    `json:"location"`
	Time     time.Time `json:"time"`
}

// Memberships reports on each StatefulSet in the inventory that has a [Resizer].
func (a *Applier) Memberships(ctx context.Context, inventory Inventory) []Membership {
	var all []Membership
	for _, entry := range inventory {
		resizer := a.Resizers[entry.Membership]
		if resizer == nil || entry.Role != Applied {
			continue
		}
		found, err := resizer.Describe(ctx, entry.ID)
		if err != nil {
			found.Unknown = err.Error()
		}
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			found.Problems = []string{"its members could not be checked"}
		}
		found.Set = entry.ID
		found.Unknown = a.masker().Text(found.Unknown)
		for i, member := range found.Members {
			found.Members[i].Trouble = a.masker().Text(member.Trouble)
		}
		all = append(all, found)
	}
	return all
}

// WithProblems returns the unhealthy objects with the problems of the memberships merged in.
func (r Readiness) WithProblems(unhealthy []Health, memberships []Membership) []Health {
	unhealthy = slices.Clone(unhealthy)
	for _, m := range memberships {
		if len(m.Problems) == 0 {
			continue
		}
		health := Health{ID: m.Set, Message: strings.Join(m.Problems, "; "), Failed: m.Failed, NoWait: r.NoWait.Matches(m.Set)}
		i := slices.IndexFunc(unhealthy, func(h Health) bool { return h.ID == m.Set })
		if i < 0 {
			unhealthy = append(unhealthy, health)
			continue
		}
		if unhealthy[i].Message != "" {
			health.Message += "; " + unhealthy[i].Message
		}
		unhealthy[i].Message = health.Message
		unhealthy[i].Failed = unhealthy[i].Failed || health.Failed
	}
	return unhealthy
}

// Lines formats the membership for display, with a line for each member, alarm and certificate, and one for the last
// backup.
func (m Membership) Lines(now time.Time) []string {
	var lines []string
	if m.Unknown != "" {
		lines = append(lines, m.Set.String()+": "+m.Unknown)
	}
	for _, member := range m.Members {
		lines = append(lines, member.String())
	}
	for _, alarm := range m.Alarms {
		lines = append(lines, "alarm: "+alarm.Member+" "+alarm.Type)
	}
	for _, c := range m.Certificates {
		lines = append(lines, fmt.Sprintf("%s certificate: %s old, valid until %s",
			c.Name, duration.HumanDuration(now.Sub(c.NotBefore)), c.NotAfter.Format(time.DateOnly)))
	}
	if b := m.LastBackup; b != nil {
		lines = append(lines, fmt.Sprintf("last backup: %s ago, in %s", duration.HumanDuration(now.Sub(b.Time)), b.Location))
	} else if m.Unknown == "" {
		lines = append(lines, "last backup: none")
	}
	return lines
}

func (m Member) String() string {
	name := m.Name
	var facts []string
	if m.ID != "" {
		name += " (" + m.ID + ")"
		facts = append(facts, string(m.Role))
	}
	if !m.Up {
		facts = append(facts, "down ("+m.Trouble+")")
	}
	if m.Witness {
		facts = append(facts, "in the witness zone "+m.Zone)
	} else if m.Zone != "" {
		facts = append(facts, "in zone "+m.Zone)
	}
	if m.Version != "" {
		facts = append(facts, "version "+m.Version)
	}
	if m.QuotaBytes > 0 {
		const mebibyte = 1 << 20
		facts = append(facts, fmt.Sprintf("%.1f of %.0f MiB (%d%%), %.1f MiB in use",
			float64(m.SizeBytes)/mebibyte, float64(m.QuotaBytes)/mebibyte, 100*m.SizeBytes/m.QuotaBytes, float64(m.InUseBytes)/mebibyte))
	}
	return name + ": " + strings.Join(facts, ", ")
}
