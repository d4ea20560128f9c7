package generated

import (
	cryptorand "crypto/rand"
	"crypto/x509"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// A hash or a certificate is made from inputs, and has to match them after a rollback. If an input came from the user,
// the earlier hash or certificate comes back with it. If an input is a generated value, the result follows the current
// value.

// resolveHashesAndCertificates chooses between the earlier and the current version of each, or makes a new one.
func resolveHashesAndCertificates(replacements []*replacement) {
	// changed holds the current content of each changed value, by the digest of its earlier text.
	changed := map[string]Content{}
	for _, r := range replacements {
		if r.earlier.Text != r.current.Text {
			changed[digest(r.earlier.Text)] = r.current.Content
		}
	}
	for _, r := range replacements {
		switch {
		case r.isFromLookup:
		case r.earlier.shape() == hashShape:
			r.current = r.current.withContent(r.hashFor(changed, replacements))
		case r.earlier.shape() == certificateShape:
			r.current = r.current.withContent(r.certificateFor(changed))
		}
		// If the earlier revision has the value only in a transformed form that is unknown for the current value, the
		// earlier value has to come back.
		if !slices.ContainsFunc(r.places, r.canReplaceIn) {
			r.current = r.current.withContent(r.earlier.Content)
		}
	}
}

// hashFor returns the hash that matches the password which the restored revision will have.
func (r *replacement) hashFor(changed map[string]Content, all []*replacement) Content {
	inputs := saltedInputs(r.earlier.Input)
	if password, isChanged := changed[inputs[0]]; isChanged && len(inputs) == 1 {
		wanted := saltedRecipe(nil, password.Text).inputDigest
		if r.current.Input == wanted {
			return r.current.Content
		}
		if hash, err := bcrypt.GenerateFromPassword([]byte(password.Text), bcrypt.DefaultCost); err == nil {
			return Content{Text: string(hash), Input: wanted}
		}
	}
	// A password that was transformed before it was hashed is not among the inputs, but has a transformed place on the
	// same line as the hash.
	hashesChangedValue := slices.ContainsFunc(all, func(other *replacement) bool {
		return other.earlier.shape() == textShape && other.earlier.Text != other.current.Text && slices.ContainsFunc(other.places, func(place Place) bool {
			own, isThere := r.earlier.placeAt(place.Field)
			return isThere && place.Transformed && own.Line == place.Line
		})
	})
	if hashesChangedValue || r.earlier.Input == r.current.Input {
		return r.current.Content
	}
	return r.earlier.Content
}

// certificateFor returns a certificate that has the earlier names, and is signed by the current CA.
func (r *replacement) certificateFor(changed map[string]Content) Content {
	earlier, current := parseCertificate(r.earlier.Text), parseCertificate(r.current.Text)
	if earlier == nil || current == nil || earlier.IsCA {
		return r.current.Content
	}
	ca, isNewCA := changed[r.earlier.Input]
	hasNames := !slices.ContainsFunc(subjectNames(earlier), func(name string) bool { return !slices.Contains(subjectNames(current), name) })
	switch {
	case hasNames && (!isNewCA || r.current.Input == digest(ca.Text)):
		return r.current.Content
	case !isNewCA:
		return r.earlier.Content
	}
	reissued, err := reissue(earlier, r.current.Key, ca)
	if err != nil {
		return r.current.Content // The key of the CA or of the certificate was never stored.
	}
	return reissued
}

func reissue(certificate *x509.Certificate, key string, ca Content) (Content, error) {
	signer, err := parseKey(key)
	if err != nil {
		return Content{}, err
	}
	template, err := certificateRequest{name: certificate.Subject.CommonName}.template(time.Now())
	if err != nil {
		return Content{}, err
	}
	template.DNSNames, template.IPAddresses = certificate.DNSNames, certificate.IPAddresses
	template.NotAfter = template.NotBefore.Add(lifetime(certificate))
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // It never fails.
	text, err := (&Generator{}).sign(template, signer, &keyPair{ca.Text, ca.Key}, rand.NewChaCha8(seed))
	return Content{Text: text, Key: key, Input: digest(ca.Text)}, err
}
