package operator

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/topoform/topoform/apply"
)

// membershipGauges returns what `topoform status` shows about the members of an etcd, as metrics.
func membershipGauges(release releaseKey, m apply.Membership) []prometheus.Metric {
	var gauges []prometheus.Metric
	namespace, releaseName := release.split()
	add := func(name, help string, value int64, labels []string, values ...string) {
		gauges = append(gauges, gauge("etcd_"+name, help, value,
			slices.Concat(releaseLabels(), []string{"statefulset"}, labels), append([]string{namespace, releaseName, m.Set.Name}, values...)...))
	}
	add("reachable", "1 if the members could be asked.", int64(oneIf(m.Unknown == "")), nil)
	if m.Unknown == "" {
		add("quorum", "1 if a quorum answers.", int64(oneIf(m.Quorum)), nil)
	}
	for _, alarm := range m.Alarms {
		add("alarm", "1 for an alarm that is raised.", 1, []string{"member", "type"}, alarm.Member, alarm.Type)
	}
	for _, member := range m.Members {
		label := []string{"member"}
		add("member_up", "1 if the member answers and has a quorum.", int64(oneIf(member.Up)), label, member.Name)
		add("member_info", "1 for the member's role, zone and version.", 1,
			[]string{"member", "role", "zone", "version"}, member.Name, string(member.Role), member.Zone, member.Version)
		if member.SizeBytes > 0 {
			add("member_size_bytes", "The size of the database, which counts against the quota.", member.SizeBytes, label, member.Name)
			add("member_in_use_bytes", "What a defragmentation would leave of the database.", member.InUseBytes, label, member.Name)
			add("member_quota_bytes", "The size at which etcd refuses writes.", member.QuotaBytes, label, member.Name)
		}
	}
	if m.LastBackup != nil {
		add("recorded_backup_timestamp_seconds", "When the last backup was taken, by hand or on a schedule.", m.LastBackup.Time.Unix(), nil)
	}
	for _, c := range m.Certificates {
		labels := []string{"certificate", "serial"}
		add("certificate_issued_timestamp_seconds", "When the certificate became valid.", c.NotBefore.Unix(), labels, c.Name, c.Serial)
		add("certificate_expiry_timestamp_seconds", "When the certificate expires.", c.NotAfter.Unix(), labels, c.Name, c.Serial)
	}
	return gauges
}
