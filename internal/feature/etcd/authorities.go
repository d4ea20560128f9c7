package etcd

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// fingerprint is the chart's, which writes a CA as NUMBER:FINGERPRINT.
func fingerprint(ca *x509.Certificate) string {
	return fmt.Sprintf("%x", sha256.Sum256(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})))
}

// isFormerCA reports a fingerprint other than that of the CA which signs now.
func (s state) isFormerCA(issuer string) bool {
	return s.signer != "" && issuer != "" && !strings.HasSuffix(s.signer, issuer)
}

func (s state) showsFormerCertificate(t seat) bool { return s.isFormerCA(t.issuer) }

// admitCAs keeps a rotation in order. A member takes up a new certificate at once, but reads its CAs only as it starts.
func admitCAs(s state, from, to settings) error {
	const order = "rotate it in three applies, as from CA 1 to CA 2 with tls.authorities={1,2}, then {2,1}, then {2}"
	if from.signer == "" || to.signer == "" {
		return nil
	}
	if !slices.Contains(to.trusted, from.signer) {
		return errors.New("the CA of the certificates in use would no longer be trusted: " + order)
	}
	if t, found := s.first(s.showsFormerCertificate); found && slices.ContainsFunc(from.trusted, func(ca string) bool {
		return strings.HasSuffix(ca, t.issuer) && !slices.Contains(to.trusted, ca)
	}) {
		return fmt.Errorf("%s still shows a certificate of a CA that would no longer be trusted: let the previous apply finish first", t.name)
	}
	t, found := s.first(func(t seat) bool { return t.isMember() && t.pod != podAbsent && !slices.Contains(t.trusted, to.signer) })
	if to.signer != from.signer && !slices.Contains(from.trusted, to.signer) {
		return errors.New("the members do not trust the CA of the new certificates yet: " + order)
	} else if to.signer != from.signer && found {
		return fmt.Errorf("%s has not restarted to trust the CA of the new certificates: let the previous apply finish first", t.name)
	}
	return nil
}

// awaitCertificates ends a step of a rotation only once the next may begin. A kubelet takes a minute or two to
// pass a changed Secret on to its pods.
func awaitCertificates(s state) step {
	if t, found := s.first(s.showsFormerCertificate); found {
		return step{action: idle, why: t.name + " has not been given its new certificate yet"}
	}
	return step{}
}
