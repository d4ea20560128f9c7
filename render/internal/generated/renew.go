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

// issuance decides whether a certificate stays, and makes it when it does not.
type issuance struct {
	request
	*Generator
	wanted *x509.Certificate
	// ca is the request's issuer, and given its own key.
	ca    *keyPair
	given crypto.Signer
}

func (f functions) certificate(site engine.Site, function string, r request) (_ Certificate, err error) {
	i := issuance{request: r, Generator: f.Generator}
	if i.wanted, err = r.template(i.now); err != nil {
		return nil, err
	}
	if r.key != nil {
		if i.given, err = parseKey(*r.key); err != nil {
			return nil, err
		}
	}
	d := f.newDraw(f.stack.Call(site), function)
	return sync.OnceValues(func() (keyPair, error) { return i.draw(d) }), nil
}

func (i issuance) draw(d *draw) (_ keyPair, err error) {
	if i.issuer != nil {
		ca, err := i.issuer()
		if err != nil {
			return keyPair{}, err
		}
		i.ca = &ca
	}
	if d, err = i.fill(d, i.recipe); err != nil {
		return keyPair{}, err
	}
	if i.cannotSign() && (!d.start.known || d.Content != d.start.Content) {
		// A self-signed one has let the render finish, so that the real one can be looked for in the cluster.
		d.fault = fmt.Sprintf("the certificate for %q has to be made anew, but its CA's key was never stored in the cluster", i.name)
	}
	d.verify = i.verify
	i.schedule(d)

	key := d.Key
	if i.given != nil {
		key, err = encodeKey(i.given)
	}
	return keyPair{d.Text, key}, err
}

func (i issuance) recipe(previous Content) recipe {
	r := recipe{kind: issued, holds: i.holds, fits: i.fits}
	r.make = func(chance *rand.ChaCha8) (Content, error) { return i.makeAnew(previous, chance) }
	if i.key != nil {
		r.input = *i.key
	} else if i.isCA {
		r.kind = anchor
	}
	if i.ca != nil {
		r.input, r.inputDigest = r.input+i.ca.Cert, digest(i.ca.Cert)
	}
	return r
}

func (i issuance) verify(found Content) (Content, bool) {
	// Where the old CA left no trace, what it signed stays until it is due.
	found.Input = i.recipe(found).inputDigest
	if parsed := parseCertificate(found.Text); parsed != nil && i.ca != nil && !i.isNew(i.ca.Cert) && !i.signedByIssuer(parsed) {
		found.Input = digest("another CA")
	}
	return found, i.fits(found)
}

func (i issuance) cannotSign() bool { return i.ca != nil && i.ca.Key == "" }

func (i issuance) signedByIssuer(certificate *x509.Certificate) bool {
	issuer := parseCertificate(i.ca.Cert)
	return issuer != nil && certificate.CheckSignatureFrom(issuer) == nil
}

// fits reports whether a value is a certificate, with its own key if it has one.
func (i issuance) fits(v Content) bool {
	certificate, key := parseCertificate(v.Text), i.given
	if certificate != nil && i.isCA && !certificate.IsCA {
		return false
	}
	if certificate == nil || key == nil && v.Key == "" {
		return certificate != nil
	}
	if key == nil {
		key, _ = parseKey(v.Key)
	}
	return key != nil && belongs(key, certificate)
}

func (i issuance) holds(v Content) bool {
	certificate := parseCertificate(v.Text)
	switch {
	case certificate == nil, i.given != nil && !belongs(i.given, certificate):
		return false
	case i.isCA:
		return certificate.IsCA
	case !slices.Equal(names(certificate), names(i.wanted)):
		return false
	case i.ca != nil && v.Input != digest(i.ca.Cert):
		return false
	case i.cannotSign():
		return true
	}
	// Sprig reads the clock twice, so its certificates can live a second longer than asked.
	sameLife := (life(certificate) - life(i.wanted)).Abs() < time.Minute
	return sameLife && (i.days <= 0 || i.now.Before(dueAt(certificate)))
}

func (i issuance) makeAnew(previous Content, chance *rand.ChaCha8) (value Content, err error) {
	key, issuer := i.given, i.ca
	if key == nil && issuer == nil && previous.Key != "" {
		// Clients trust a self-signed certificate by its key.
		key, _ = parseKey(previous.Key)
	}
	if key == nil {
		key = i.newKey(chance, 2048)
	}
	if i.given == nil {
		if value.Key, err = encodeKey(key); err != nil {
			return value, err
		}
	}
	if i.cannotSign() {
		issuer = nil
	}
	value.Text, err = i.issue(i.wanted, key, issuer, chance)
	return value, err
}

// schedule says when the certificate is next renewed, or warns that it will not be.
func (i issuance) schedule(d *draw) {
	certificate := parseCertificate(d.Text)
	if certificate == nil {
		return
	}
	due, expiry := dueAt(certificate), certificate.NotAfter.Format(time.DateOnly)
	switch {
	case i.now.Before(due):
		if !i.isCA && !i.cannotSign() {
			d.renewAt = due
		}
	case i.isCA:
		d.warning = fmt.Sprintf("the CA %q expires on %s, and is never replaced unasked", certificate.Subject.CommonName, expiry)
	case d.start.fixed:
		d.warning = fmt.Sprintf("the certificate for %q expires on %s, and is not renewed because the chart keeps it through lookup", i.name, expiry)
	case i.cannotSign():
		d.warning = fmt.Sprintf("the certificate for %q expires on %s, and cannot be renewed because its CA's key was never stored", i.name, expiry)
	}
}

func life(certificate *x509.Certificate) time.Duration {
	return certificate.NotAfter.Sub(certificate.NotBefore)
}

func dueAt(certificate *x509.Certificate) time.Time {
	return certificate.NotBefore.Add(life(certificate) / 3 * 2)
}
