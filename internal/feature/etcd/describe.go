package etcd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// Describe reports on the members, the alarms and the certificates, and says what is wrong with them.
func (r *Resizer) Describe(ctx context.Context, id manifest.ID) (apply.Membership, error) {
	s := &session{client: r.client, id: id}
	defer s.close()
	o, err := s.observe(ctx)
	if err != nil {
		return apply.Membership{}, err
	}
	if o.witnessZone == "" {
		_ = s.readZones(ctx, o) // Only a witness needs the right to read nodes.
	}
	report := apply.Membership{Quorum: o.quorum || o.cutOff, Certificates: s.certificates(ctx, o.set), LastBackup: o.record.lastBackup()}
	report.Problems, report.Failed = o.problems()
	for _, name := range expired(report.Certificates, time.Now()) {
		report.Problems, report.Failed = append(report.Problems, fmt.Sprintf("the %s certificate has expired", name)), true
	}
	if o.cutOff {
		report.Unknown = "etcd cannot be reached: " + o.seats[0].trouble
		return report, nil
	}
	for _, t := range o.seats {
		if t.isMember() || !o.quorum && t.ordinal < o.replicas {
			report.Members = append(report.Members, t.describe())
		}
	}
	for _, alarm := range o.alarms {
		t, _ := o.first(func(t seat) bool { return t.isMember() && t.id == alarm.MemberID })
		report.Alarms = append(report.Alarms, apply.Alarm{Member: cmp.Or(t.name, hex(alarm.MemberID)), Type: alarm.Alarm.String()})
	}
	return report, nil
}

// expired names the kinds of certificate of which none is valid any more. A bundle may keep a CA that is not in use.
func expired(certificates []apply.Certificate, now time.Time) []string {
	var names []string
	for _, c := range certificates {
		valid := func(other apply.Certificate) bool { return other.Name == c.Name && !now.After(other.NotAfter) }
		if !slices.ContainsFunc(certificates, valid) {
			names = append(names, c.Name)
		}
	}
	return slices.Compact(names)
}

func (t seat) describe() apply.Member {
	member := apply.Member{
		Name: t.name, Zone: t.zone, Witness: t.witness, Version: t.version, Up: t.healthy,
		SizeBytes: t.size, InUseBytes: t.inUse, QuotaBytes: t.quota,
	}
	switch {
	case t.leader:
		member.Role = apply.Leader
	case t.isVoter():
		member.Role = apply.Follower
	case t.isLearner():
		member.Role = apply.Learner
	}
	if t.isMember() {
		member.ID = hex(t.id)
	}
	if !t.healthy {
		member.Trouble = cmp.Or(t.trouble, "not ready")
	}
	return member
}

// certificates leaves out what it cannot read: the members' trouble tells of that.
func (s *session) certificates(ctx context.Context, set *set) []apply.Certificate {
	read := func(secretName string) map[string][]byte {
		if secretName == "" {
			return nil
		}
		secret, err := s.client.Typed.CoreV1().Secrets(set.Namespace).Get(ctx, secretName, metav1.GetOptions{})
		if err != nil {
			return nil
		}
		return secret.Data
	}
	member, client := read(set.memberSecret()), read(set.Annotations[clientSecretAnnotation])
	return slices.Concat(
		lifetimes("member", member[corev1.TLSCertKey], false),
		lifetimes("client", client[corev1.TLSCertKey], false),
		lifetimes("CA", member["ca.crt"], true),
	)
}

// lifetimes describes each certificate of a bundle, or the first of a chain.
func lifetimes(name string, encoded []byte, bundle bool) []apply.Certificate {
	parsed, _ := cert.ParseCertsPEM(encoded)
	var all []apply.Certificate
	for i, certificate := range parsed {
		serial := certificate.SerialNumber.Text(16)
		repeated := slices.ContainsFunc(all, func(other apply.Certificate) bool { return other.Serial == serial })
		if i == 0 || bundle && !repeated {
			all = append(all, apply.Certificate{
				Name: name, Serial: serial, NotBefore: certificate.NotBefore, NotAfter: certificate.NotAfter,
			})
		}
	}
	return all
}
