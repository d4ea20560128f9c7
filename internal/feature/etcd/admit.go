package etcd

import (
	"cmp"
	"errors"
	"fmt"
)

// settings are the parts of a StatefulSet that running members cannot follow to just any value.
type memberSettings struct {
	image   string
	version minorVersion
	quota   int64
	// signer is the CA of the certificates, and trusted are those that a new pod accepts, by their fingerprints.
	// The signer is known only where the chart makes the certificates.
	signingCA  string
	trustedCAs []string
}

// admit refuses a change of settings that the members would not survive. It comes before any write, since a
// pod may restart at any time. What was asked for earlier refuses nothing, since this apply may bring the cure.
func validateChange(s clusterState, from, to memberSettings) error {
	if err := validateImageChange(s, from, to); err != nil {
		return err
	}
	if !s.quorum && !s.unreachable {
		return nil // New certificates may be the cure.
	}
	if inst, found := s.first(func(inst instance) bool { return inst.healthy && !fitsQuota(inst.inUse, to.quota) }); found && to.quota > 0 && to.quota < inst.quota {
		return fmt.Errorf("a quota of %s leaves no room for writes, since %s holds %s: raise quotaBytes", formatMiB(to.quota), inst.name, formatMiB(inst.inUse))
	}
	return validateCAChange(s, from, to)
}

// validateImageChange keeps to etcd's rules for versions. With no quorum there can be no downgrade, and it goes by the record.
func validateImageChange(s clusterState, from, to memberSettings) error {
	s.targetVersion = to.version
	// The template is no evidence: it may never have run.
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
