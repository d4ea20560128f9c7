package etcd

import (
	"cmp"
	"errors"
	"fmt"
)

// memberSettings are the parts of the StatefulSet whose changes must be validated against the running members.
type memberSettings struct {
	image   string
	version minorVersion
	quota   int64
	// signingCA signs the certificates, and trustedCAs are the CAs that a new pod accepts. Each is written as
	// NUMBER:FINGERPRINT. signingCA is empty unless the chart generates the certificates.
	signingCA  string
	trustedCAs []string
}

// validateChange refuses a change of settings that would break the members. It runs before any write, because a pod
// can restart with the new template at any time. It judges only what this apply changes: refusing because of an
// earlier mistake would also block the apply that fixes it.
func validateChange(s clusterState, from, to memberSettings) error {
	if err := validateImageChange(s, from, to); err != nil {
		return err
	}
	if !s.quorum && !s.unreachable {
		return nil // The cluster is down, and new certificates may be what fixes it.
	}
	inst, tooLarge := s.first(func(inst instance) bool { return inst.healthy && !fitsQuota(inst.inUse, to.quota) })
	lowersQuota := to.quota > 0 && to.quota < inst.quota
	if tooLarge && lowersQuota {
		return fmt.Errorf("a quota of %s leaves no room for writes, since %s holds %s: raise quotaBytes",
			formatMiB(to.quota), inst.name, formatMiB(inst.inUse))
	}
	return validateCAChange(s, from, to)
}

// validateImageChange enforces etcd's rules for upgrades and downgrades. Without a quorum a downgrade is impossible,
// and the running version is taken from the member record.
func validateImageChange(s clusterState, from, to memberSettings) error {
	s.targetVersion = to.version
	// The live template does not tell the running version, because no pod may ever have run it.
	first, _ := s.first(func(inst instance) bool { return inst.binaryVersion != 0 })
	running := cmp.Or(s.recordedVersion, first.binaryVersion)
	hasData := s.quorum || s.unreachable || s.countMembersWithoutData() < s.recordedPods
	switch {
	case to.image == from.image || !hasData:
		return nil
	case to.version == 0:
		return fmt.Errorf("the tag of %s does not tell etcd's version, so the change cannot be checked: "+
			"give one that does, with a digest if the registry has no such tag, as in etcd:v3.7.4@sha256:DIGEST", to.image)
	case to.version == from.version:
		return nil
	case s.quorum:
		if st := changeVersion(s); st.action == refuse {
			return errors.New(st.reason)
		}
	case running != 0 && to.version > running+1:
		return errors.New(refuseVersionSkip(running, running+1, to.version).reason)
	case to.version < running:
		return fmt.Errorf("a downgrade to %s needs every member, so keep an image of %s while no quorum answers", to.version, running)
	}
	return nil
}
