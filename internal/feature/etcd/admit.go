package etcd

import (
	"cmp"
	"errors"
	"fmt"
)

// settings are the parts of a StatefulSet that running members cannot follow to just any value.
type settings struct {
	image   string
	version minor
	quota   int64
	// signer is the CA of the certificates, and trusted are those that a new pod accepts, by their fingerprints.
	// The signer is known only where the chart makes the certificates.
	signer  string
	trusted []string
}

// admit refuses a change of settings that the members would not survive. It comes before any write, since a
// pod may restart at any time. What was asked for earlier refuses nothing, since this apply may bring the cure.
func admit(s state, from, to settings) error {
	if err := admitImage(s, from, to); err != nil {
		return err
	}
	if !s.quorum && !s.cutOff {
		return nil // New certificates may be the cure.
	}
	if t, found := s.first(func(t seat) bool { return t.healthy && !fits(t.inUse, to.quota) }); found && to.quota > 0 && to.quota < t.quota {
		return fmt.Errorf("a quota of %s leaves no room for writes, since %s holds %s: raise quotaBytes", mebibytes(to.quota), t.name, mebibytes(t.inUse))
	}
	return admitCAs(s, from, to)
}

// admitImage keeps to etcd's rules for versions. With no quorum there can be no downgrade, and it goes by the record.
func admitImage(s state, from, to settings) error {
	s.target = to.version
	// The template is no evidence: it may never have run.
	first, _ := s.first(func(t seat) bool { return t.binary != 0 })
	running := cmp.Or(s.recordedVersion, first.binary)
	hasData := s.quorum || s.cutOff || s.lostMembers() < s.recordedPods
	switch {
	case to.image == from.image || !hasData:
		return nil
	case to.version == 0:
		return fmt.Errorf("the tag of %s does not tell etcd's version, so the change cannot be checked: "+
			"give one that does, with a digest if the registry has no such tag, as in etcd:v3.7.4@sha256:DIGEST", to.image)
	case to.version == from.version:
		return nil
	case s.quorum:
		if p := changeVersion(s); p.action == refuse {
			return errors.New(p.why)
		}
	case running != 0 && to.version > running+1:
		return errors.New(skipping(running, running+1, to.version).why)
	case to.version < running:
		return fmt.Errorf("a downgrade to %s needs every member, so keep an image of %s while no quorum answers", to.version, running)
	}
	return nil
}
