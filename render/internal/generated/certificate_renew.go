package generated

import (
	"crypto"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/topoform/topoform/render/internal/engine"
)

// issuance decides whether a stored certificate can be kept, and issues a new one if not.
type issuance struct {
	certificateRequest
	*Generator
	wanted *x509.Certificate
	// ca is the request's issuer, and givenKey the private key that the template supplied. Either may be nil.
	ca       *keyPair
	givenKey crypto.Signer
}

func (f functions) generateCertificate(site engine.Site, function string, r certificateRequest) (_ Certificate, err error) {
	i := issuance{certificateRequest: r, Generator: f.Generator}
	i.wanted, err = r.template(i.now)
	if err != nil {
		return nil, err
	}
	if r.key != nil {
		i.givenKey, err = parseKey(*r.key)
		if err != nil {
			return nil, err
		}
	}
	c := f.newCall(f.stack.Call(site), function)
	return sync.OnceValues(func() (keyPair, error) { return i.generatePair(c) }), nil
}

func (i issuance) generatePair(c *call) (_ keyPair, err error) {
	if i.issuer != nil {
		ca, err := i.issuer()
		if err != nil {
			return keyPair{}, err
		}
		i.ca = &ca
	}
	c, err = i.generate(c, i.recipe)
	if err != nil {
		return keyPair{}, err
	}
	if i.lacksCAKey() && (!c.assigned.known || c.Content != c.assigned.Content) {
		// The certificate could only be self-signed. That lets this render finish, so that a later round can find the
		// real certificate in the cluster. If none does, the failure is reported.
		c.failure = fmt.Sprintf("the certificate for %q has to be made anew, but its CA's key was never stored in the cluster", i.name)
	}
	c.verify = i.verify
	i.scheduleRenewal(c)

	key := c.Key
	if i.givenKey != nil {
		key, err = encodeKey(i.givenKey)
	}
	return keyPair{c.Text, key}, err
}

func (i issuance) recipe(previous Content) recipe {
	r := recipe{kind: issuedCertificate, isCurrent: i.isCurrent, couldProduce: i.couldProduce}
	r.produce = func(rng *rand.ChaCha8) (Content, error) { return i.issue(previous, rng) }
	if i.key != nil {
		r.input = *i.key
	} else if i.isCA {
		r.kind = rootOfTrust
	}
	if i.ca != nil {
		r.input += i.ca.Cert
		r.inputDigest = digest(i.ca.Cert)
	}
	return r
}

func (i issuance) verify(found Content) (Content, bool) {
	// If the CA was newly generated because the old one is stored nowhere, a live certificate is kept until it is due.
	// If the CA is known and did not sign it, it is marked to be issued again.
	found.Input = i.recipe(found).inputDigest
	if parsed := parseCertificate(found.Text); parsed != nil && i.ca != nil && !i.isNew(i.ca.Cert) && !i.signedByIssuer(parsed) {
		found.Input = digest("another CA")
	}
	return found, i.couldProduce(found)
}

func (i issuance) lacksCAKey() bool { return i.ca != nil && i.ca.Key == "" }

func (i issuance) signedByIssuer(certificate *x509.Certificate) bool {
	issuer := parseCertificate(i.ca.Cert)
	return issuer != nil && certificate.CheckSignatureFrom(issuer) == nil
}

// couldProduce reports whether a value is a certificate of the right sort that matches its private key, if that is
// known.
func (i issuance) couldProduce(v Content) bool {
	certificate, key := parseCertificate(v.Text), i.givenKey
	if certificate != nil && i.isCA && !certificate.IsCA {
		return false
	}
	if certificate == nil || key == nil && v.Key == "" {
		return certificate != nil
	}
	if key == nil {
		key, _ = parseKey(v.Key)
	}
	return key != nil && keyMatches(key, certificate)
}

// isCurrent reports whether a stored certificate still has the wanted names, CA and lifetime, and is not yet due.
func (i issuance) isCurrent(v Content) bool {
	certificate := parseCertificate(v.Text)
	switch {
	case certificate == nil, i.givenKey != nil && !keyMatches(i.givenKey, certificate):
		return false
	case i.isCA:
		return certificate.IsCA
	case !slices.Equal(subjectNames(certificate), subjectNames(i.wanted)):
		return false
	case i.ca != nil && v.Input != digest(i.ca.Cert):
		return false
	case i.lacksCAKey():
		return true
	}
	// Sprig reads the clock twice, so its certificates can live a second longer than asked.
	sameLife := (lifetime(certificate) - lifetime(i.wanted)).Abs() < time.Minute
	return sameLife && (i.days <= 0 || i.now.Before(renewalTime(certificate)))
}

func (i issuance) issue(previous Content, rng *rand.ChaCha8) (value Content, err error) {
	key, issuer := i.givenKey, i.ca
	if key == nil && issuer == nil && previous.Key != "" {
		// Keep the key of a self-signed certificate, because clients trust the certificate by its key.
		key, _ = parseKey(previous.Key)
	}
	if key == nil {
		key = i.newKey(rng, 2048)
	}
	if i.givenKey == nil {
		value.Key, err = encodeKey(key)
		if err != nil {
			return value, err
		}
	}
	if i.lacksCAKey() {
		issuer = nil
	}
	value.Text, err = i.sign(i.wanted, key, issuer, rng)
	return value, err
}

// scheduleRenewal sets the time of the certificate's next renewal, or a warning if it is due and cannot be renewed.
func (i issuance) scheduleRenewal(c *call) {
	certificate := parseCertificate(c.Text)
	if certificate == nil {
		return
	}
	due, expiry := renewalTime(certificate), certificate.NotAfter.Format(time.DateOnly)
	switch {
	case i.now.Before(due):
		if !i.isCA && !i.lacksCAKey() {
			c.renewAt = due
		}
	case i.isCA:
		c.warning = fmt.Sprintf("the CA %q expires on %s, and is never replaced unasked", certificate.Subject.CommonName, expiry)
	case c.assigned.keptByChart:
		c.warning = fmt.Sprintf("the certificate for %q expires on %s, and is not renewed because the chart keeps it through lookup", i.name, expiry)
	case i.lacksCAKey():
		c.warning = fmt.Sprintf("the certificate for %q expires on %s, and cannot be renewed because its CA's key was never stored", i.name, expiry)
	}
}

func lifetime(certificate *x509.Certificate) time.Duration {
	return certificate.NotAfter.Sub(certificate.NotBefore)
}

// renewalTime is when two thirds of the certificate's lifetime have passed.
func renewalTime(certificate *x509.Certificate) time.Time {
	return certificate.NotBefore.Add(lifetime(certificate) / 3 * 2)
}
