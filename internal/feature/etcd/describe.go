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
		_ = s.readZones(ctx, o) // Without a witness zone, permission to read nodes is optional.
	}
	report := apply.Membership{Quorum: o.quorum || o.unreachable, Certificates: s.readCertificates(ctx, o.set), LastBackup: o.record.lastBackup()}
	report.Problems, report.Failed = o.healthProblems()
	for _, name := range expiredCertificates(report.Certificates, time.Now()) {
		report.Problems = append(report.Problems, fmt.Sprintf("the %s certificate has expired", name))
		report.Failed = true
	}
	if o.unreachable {
		report.Unknown = "etcd cannot be reached: " + o.instances[0].downReason
		return report, nil
	}
	for _, inst := range o.instances {
		if inst.isMember() || !o.quorum && inst.ordinal < o.replicas {
			report.Members = append(report.Members, inst.describe())
		}
	}
	for _, alarm := range o.alarms {
		inst, _ := o.first(func(inst instance) bool { return inst.isMember() && inst.id == alarm.MemberID })
		report.Alarms = append(report.Alarms, apply.Alarm{Member: cmp.Or(inst.name, formatID(alarm.MemberID)), Type: alarm.Alarm.String()})
	}
	return report, nil
}

// expiredCertificates returns the names under which every certificate has expired. One valid certificate is enough,
// because a CA bundle may still hold an expired CA that is no longer used.
func expiredCertificates(certificates []apply.Certificate, now time.Time) []string {
	var names []string
	for _, c := range certificates {
		valid := func(other apply.Certificate) bool { return other.Name == c.Name && !now.After(other.NotAfter) }
		if !slices.ContainsFunc(certificates, valid) {
			names = append(names, c.Name)
		}
	}
	return slices.Compact(names)
}

func (inst instance) describe() apply.Member {
	member := apply.Member{
		Name: inst.name, Zone: inst.zone, Witness: inst.witness, Version: inst.version, Up: inst.healthy,
		SizeBytes: inst.size, InUseBytes: inst.inUse, QuotaBytes: inst.quota,
	}
	switch {
	case inst.leader:
		member.Role = apply.Leader
	case inst.isVoter():
		member.Role = apply.Follower
	case inst.isLearner():
		member.Role = apply.Learner
	}
	if inst.isMember() {
		member.ID = formatID(inst.id)
	}
	if !inst.healthy {
		member.Trouble = cmp.Or(inst.downReason, "not ready")
	}
	return member
}

// readCertificates skips a Secret that it cannot read. The members' own errors already report that problem.
func (s *session) readCertificates(ctx context.Context, set *memberSet) []apply.Certificate {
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
		describeCertificates("member", member[corev1.TLSCertKey], false),
		describeCertificates("client", client[corev1.TLSCertKey], false),
		describeCertificates("CA", member["ca.crt"], true),
	)
}

// describeCertificates describes every certificate of a CA bundle, or only the leaf of a chain.
func describeCertificates(name string, encoded []byte, bundle bool) []apply.Certificate {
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
