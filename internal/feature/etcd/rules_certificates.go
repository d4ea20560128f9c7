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

// caFingerprint computes the same fingerprint as the chart, which identifies a CA as NUMBER:FINGERPRINT.
func caFingerprint(ca *x509.Certificate) string {
	return fmt.Sprintf("%x", sha256.Sum256(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})))
}

// isOldCA reports whether issuer is the fingerprint of a CA other than the current signing CA.
func (s clusterState) isOldCA(issuer string) bool {
	return s.signingCA != "" && issuer != "" && !strings.HasSuffix(s.signingCA, issuer)
}

func (s clusterState) servesOldCertificate(inst instance) bool { return s.isOldCA(inst.issuer) }

// validateCAChange keeps the three steps of a CA rotation in order. The order matters because etcd reloads its
// certificate while it runs, but reads its trusted CAs only when it starts.
func validateCAChange(s clusterState, from, to memberSettings) error {
	const order = "rotate it in three applies, as from CA 1 to CA 2 with tls.authorities={1,2}, then {2,1}, then {2}"
	if from.signingCA == "" || to.signingCA == "" {
		return nil
	}
	if !slices.Contains(to.trustedCAs, from.signingCA) {
		return errors.New("the CA of the certificates in use would no longer be trusted: " + order)
	}
	if inst, found := s.first(s.servesOldCertificate); found {
		isDroppedIssuer := func(ca string) bool { return strings.HasSuffix(ca, inst.issuer) && !slices.Contains(to.trustedCAs, ca) }
		if slices.ContainsFunc(from.trustedCAs, isDroppedIssuer) {
			return fmt.Errorf("%s still shows a certificate of a CA that would no longer be trusted: let the previous apply finish first", inst.name)
		}
	}
	if to.signingCA == from.signingCA {
		return nil
	}
	if !slices.Contains(from.trustedCAs, to.signingCA) {
		return errors.New("the members do not trust the CA of the new certificates yet: " + order)
	}
	needsRestart := func(inst instance) bool {
		return inst.isMember() && inst.pod != podAbsent && !slices.Contains(inst.trustedCAs, to.signingCA)
	}
	if inst, found := s.first(needsRestart); found {
		return fmt.Errorf("%s has not restarted to trust the CA of the new certificates: let the previous apply finish first", inst.name)
	}
	return nil
}

// awaitCertificates waits until every member serves its new certificate, so that the next step of a CA rotation is safe
// when this apply returns. A kubelet takes a minute or two to update a mounted Secret.
func awaitCertificates(s clusterState) step {
	if inst, found := s.first(s.servesOldCertificate); found {
		return step{action: idle, reason: inst.name + " has not been given its new certificate yet"}
	}
	return step{}
}
