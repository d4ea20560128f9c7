package draw

import (
	"crypto"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// issuance decides whether a certificate stays, and makes it when it does not.
type issuance struct {
	request
	ledger *Ledger
	wanted *x509.Certificate
	// ca is the request's issuer, given its own key, and previous what the ledger held.
	ca       *pair
	given    crypto.Signer
	previous Value
}

func (f Functions) certificate(site, function string, r request) (_ Certificate, err error) {
	i := issuance{request: r, ledger: f.trail.Ledger}
	if i.wanted, err = r.template(i.ledger.now); err != nil {
		return nil, err
	}
	if r.key != nil {
		if i.given, err = parseKey(*r.key); err != nil {
			return nil, err
		}
	}
	d := f.trail.place(site, function)
	return sync.OnceValues(func() (pair, error) { return i.draw(f.trail, d) }), nil
}

func (i issuance) draw(trail *Trail, d *Draw) (_ pair, err error) {
	if i.issuer != nil {
		ca, err := i.issuer()
		if err != nil {
			return pair{}, err
		}
		i.ca = &ca
	}
	i.previous = i.ledger.Values[d.Key]

	recipe := recipe{kind: Derived, holds: i.holds, fits: i.fits, make: i.make}
	if i.isCA && i.key == nil {
		recipe.kind = Anchor
	} else if i.ca != nil {
		recipe.input = Digest(i.ca.Cert)
	}
	if i.cannotSign() && !i.holds(i.previous) {
		// A stand-in lets the render finish, so that the real one can be looked for in the cluster.
		d.Fault = fmt.Sprintf("the certificate for %q has to be made anew, but its CA's key was never stored in the cluster", i.name)
		defer i.ledger.restore(d.Key, i.previous)
	}
	if _, err := trail.fill(d, recipe); err != nil {
		return pair{}, err
	}
	d.Adopt = func(found Value) (Value, bool) {
		// Where the old CA left no trace, what it signed stays until it is due.
		found.Input = recipe.input
		if parsed := parseCertificate(found.Text); parsed != nil && i.ca != nil && !i.ledger.isFresh(i.ca.Cert) && !i.signedByIssuer(parsed) {
			found.Input = Digest("another CA")
		}
		return found, i.fits(found)
	}
	i.schedule(d)

	key := d.Value.Key
	if i.given != nil {
		key, err = encodeKey(i.given)
	}
	return pair{d.Value.Text, key}, err
}

func (l *Ledger) restore(key string, value Value) {
	if l.Values[key] = value; value.Text == "" {
		delete(l.Values, key)
	}
}

func (l *Ledger) isFresh(text string) bool {
	for key := range l.Fresh {
		if l.Values[key].Text == text {
			return true
		}
	}
	return false
}

func (i issuance) cannotSign() bool { return i.ca != nil && i.ca.Key == "" }

func (i issuance) signedByIssuer(certificate *x509.Certificate) bool {
	issuer := parseCertificate(i.ca.Cert)
	return issuer != nil && certificate.CheckSignatureFrom(issuer) == nil
}

// fits reports whether a value is a certificate, with its own key if it has one.
func (i issuance) fits(v Value) bool {
	certificate, key := parseCertificate(v.Text), i.given
	if certificate == nil || key == nil && v.Key == "" {
		return certificate != nil
	}
	if key == nil {
		key, _ = parseKey(v.Key)
	}
	return key != nil && belongs(key, certificate)
}

func (i issuance) holds(v Value) bool {
	certificate := parseCertificate(v.Text)
	switch {
	case certificate == nil, i.given != nil && !belongs(i.given, certificate):
		return false
	case i.isCA:
		return true
	case !slices.Equal(names(certificate), names(i.wanted)):
		return false
	case i.ca != nil && v.Input != Digest(i.ca.Cert):
		return false
	case i.cannotSign():
		return true
	}
	// Sprig reads the clock twice, so its certificates can live a second longer than asked.
	sameLife := (life(certificate) - life(i.wanted)).Abs() < time.Minute
	return sameLife && (i.days <= 0 || i.ledger.now.Before(dueAt(certificate)))
}

func (i issuance) make(chance *rand.ChaCha8) (value Value, err error) {
	key, issuer := i.given, i.ca
	if key == nil && issuer == nil && i.previous.Key != "" {
		// Clients trust a self-signed certificate by its key.
		key, _ = parseKey(i.previous.Key)
	}
	if key == nil {
		key = i.ledger.newKey(chance, 2048)
	}
	if i.given == nil {
		if value.Key, err = encodeKey(key); err != nil {
			return value, err
		}
	}
	if i.cannotSign() {
		issuer = nil
	}
	value.Text, err = i.ledger.issue(i.wanted, key, issuer, chance)
	return value, err
}

// schedule says when the certificate is next renewed, or warns that it will not be.
func (i issuance) schedule(d *Draw) {
	certificate := parseCertificate(d.Value.Text)
	if certificate == nil {
		return
	}
	due, expiry := dueAt(certificate), certificate.NotAfter.Format(time.DateOnly)
	switch {
	case i.ledger.now.Before(due):
		if !i.isCA && !i.cannotSign() {
			d.RenewAt = due
		}
	case i.isCA:
		d.Warning = fmt.Sprintf("the CA %q expires on %s, and is never replaced unasked", certificate.Subject.CommonName, expiry)
	case i.cannotSign():
		d.Warning = fmt.Sprintf("the certificate for %q expires on %s, and cannot be renewed because its CA's key was never stored", i.name, expiry)
	}
}

func life(certificate *x509.Certificate) time.Duration {
	return certificate.NotAfter.Sub(certificate.NotBefore)
}

func dueAt(certificate *x509.Certificate) time.Time {
	return certificate.NotBefore.Add(life(certificate) / 3 * 2)
}
