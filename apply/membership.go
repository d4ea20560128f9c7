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

// Membership is what a [Resizer] finds of a StatefulSet's members.
type Membership struct {
	Set          manifest.ID   `json:"set"`
	Quorum       bool          `json:"quorum"`
	Members      []Member      `json:"members,omitempty"`
	Alarms       []Alarm       `json:"alarms,omitempty"`
	Certificates []Certificate `json:"certificates,omitempty"`
	LastBackup   *Backup       `json:"lastBackup,omitempty"`

	// Problems make the StatefulSet unhealthy, however ready its pods are. They quote nothing that may be secret.
	Problems []string `json:"problems,omitempty"`
	// Failed is set where they are more than a change under way.
	Failed bool `json:"failed,omitempty"`
	// Unknown says why the members could not be asked.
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

// Member is one pod of a [Membership]. It has an ID and a role only while a quorum vouches for them.
type Member struct {
	Name    string     `json:"name"`
	ID      string     `json:"id,omitempty"`
	Role    MemberRole `json:"role,omitempty"`
	Up      bool       `json:"up"`
	Trouble string     `json:"trouble,omitempty"`
	Zone    string     `json:"zone,omitempty"`
	Witness bool       `json:"witness,omitempty"`
	Version string     `json:"version,omitempty"`
	// SizeBytes counts against QuotaBytes, and is InUseBytes after a defragmentation.
	SizeBytes  int64 `json:"sizeBytes,omitempty"`
	InUseBytes int64 `json:"inUseBytes,omitempty"`
	QuotaBytes int64 `json:"quotaBytes,omitempty"`
}

// Alarm is one that the members have raised.
type Alarm struct {
	Member string `json:"member"`
	Type   string `json:"type"`
}

// Certificate is one that the members or their clients depend on.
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

// Memberships describes those of the inventory's StatefulSets that have members.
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
		found.Set, found.Unknown = entry.ID, a.masker().Text(found.Unknown)
		for i, member := range found.Members {
			found.Members[i].Trouble = a.masker().Text(member.Trouble)
		}
		all = append(all, found)
	}
	return all
}

// WithProblems returns the unhealthy objects, with the problems of the memberships among them.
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
		unhealthy[i].Message, unhealthy[i].Failed = health.Message, health.Failed || unhealthy[i].Failed
	}
	return unhealthy
}

// Lines tells of each member, alarm and certificate, and of the last backup.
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
	name, facts := m.Name, []string(nil)
	if m.ID != "" {
		name, facts = name+" ("+m.ID+")", append(facts, string(m.Role))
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
