package etcd

import (
	"errors"
	"fmt"
	"slices"
)

// settings are the parts of a StatefulSet that running members cannot follow to just any value.
type settings struct {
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
	s.target = to.version
	if p := changeVersion(s); p.action == refuse && to.version != from.version {
		return errors.New(p.why)
	}
	if t, found := s.first(func(t seat) bool { return t.healthy && !fits(t.inUse, to.quota) }); found && to.quota > 0 && to.quota < t.quota {
		return fmt.Errorf("a quota of %s leaves no room for writes, since %s holds %s: raise quotaBytes", mebibytes(to.quota), t.name, mebibytes(t.inUse))
	}
	return admitCAs(s, from, to)
}

// admitCAs keeps a rotation in order. A member takes up a new certificate at once, but reads its CAs only as it starts.
func admitCAs(s state, from, to settings) error {
	const order = "rotate it in three applies, as from CA 1 to CA 2 with tls.authorities={1,2}, then {2,1}, then {2}"
	if from.signer == "" || to.signer == "" {
		return nil
	}
	if !slices.Contains(to.trusted, from.signer) {
		return errors.New("the CA of the certificates in use would no longer be trusted: " + order)
	}
	t, found := s.first(func(t seat) bool { return t.isMember() && t.pod != podAbsent && !slices.Contains(t.trusted, to.signer) })
	if to.signer != from.signer && !slices.Contains(from.trusted, to.signer) {
		return errors.New("the members do not trust the CA of the new certificates yet: " + order)
	} else if to.signer != from.signer && found {
		return fmt.Errorf("%s has not restarted to trust the CA of the new certificates: let the previous apply finish first", t.name)
	}
	return nil
}
