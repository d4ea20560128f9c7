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
func caFingerprint(ca *x509.Certificate) string {
	return fmt.Sprintf("%x", sha256.Sum256(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})))
}

// isOldCA reports a fingerprint other than that of the CA which signs now.
func (s clusterState) isOldCA(issuer string) bool {
	return s.signingCA != "" && issuer != "" && !strings.HasSuffix(s.signingCA, issuer)
}

func (s clusterState) servesOldCertificate(inst instance) bool { return s.isOldCA(inst.issuer) }

// validateCAChange keeps a rotation in order. A member takes up a new certificate at once, but reads its CAs only as it starts.
func validateCAChange(s clusterState, from, to memberSettings) error {
	const order = "rotate it in three applies, as from CA 1 to CA 2 with tls.authorities={1,2}, then {2,1}, then {2}"
	if from.signingCA == "" || to.signingCA == "" {
		return nil
	}
	if !slices.Contains(to.trustedCAs, from.signingCA) {
		return errors.New("the CA of the certificates in use would no longer be trusted: " + order)
	}
	if inst, found := s.first(s.servesOldCertificate); found && slices.ContainsFunc(from.trustedCAs, func(ca string) bool {
		return strings.HasSuffix(ca, inst.issuer) && !slices.Contains(to.trustedCAs, ca)
	}) {
		return fmt.Errorf("%s still shows a certificate of a CA that would no longer be trusted: let the previous apply finish first", inst.name)
	}
	inst, found := s.first(func(inst instance) bool {
		return inst.isMember() && inst.pod != podAbsent && !slices.Contains(inst.trustedCAs, to.signingCA)
	})
	if to.signingCA != from.signingCA && !slices.Contains(from.trustedCAs, to.signingCA) {
		return errors.New("the members do not trust the CA of the new certificates yet: " + order)
	} else if to.signingCA != from.signingCA && found {
		return fmt.Errorf("%s has not restarted to trust the CA of the new certificates: let the previous apply finish first", inst.name)
	}
	return nil
}

// awaitCertificates ends a step of a rotation only once the next may begin. A kubelet takes a minute or two to
// pass a changed Secret on to its pods.
func awaitCertificates(s clusterState) step {
	if inst, found := s.first(s.servesOldCertificate); found {
		return step{action: idle, reason: inst.name + " has not been given its new certificate yet"}
	}
	return step{}
}
