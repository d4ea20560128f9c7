package generated

import (
	cryptorand "crypto/rand"
	"crypto/x509"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// A hash and a certificate are made from something else, and after a rollback have to agree with it. Each
// goes back with what the user gave for it, and follows a generated value that has changed.

// settleMadeValues decides between the earlier and today's hashes and certificates, or makes new ones.
func settleMadeValues(successions []*succession) {
	// changed holds today's content by the digest of the earlier text.
	changed := map[string]Content{}
	for _, s := range successions {
		if s.earlier.Text != s.today.Text {
			changed[digest(s.earlier.Text)] = s.today.Content
		}
	}
	for _, s := range successions {
		switch {
		case s.isFromLookup:
		case s.earlier.shape() == hashShape:
			s.today = s.today.withContent(s.hashFor(changed, successions))
		case s.earlier.shape() == certificateShape:
			s.today = s.today.withContent(s.certificateFor(changed))
		}
		// A value that the revision holds only in a form that today's has never had cannot be put into it.
		if !slices.ContainsFunc(s.places, s.canReplaceIn) {
			s.today = s.today.withContent(s.earlier.Content)
		}
	}
}

func (s *succession) hashFor(changed map[string]Content, all []*succession) Content {
	inputs := saltedInputs(s.earlier.Input)
	if password, isChanged := changed[inputs[0]]; isChanged && len(inputs) == 1 {
		wanted := saltedRecipe(nil, password.Text).inputDigest
		if s.today.Input == wanted {
			return s.today.Content
		}
		if hash, err := bcrypt.GenerateFromPassword([]byte(password.Text), bcrypt.DefaultCost); err == nil {
			return Content{Text: string(hash), Input: wanted}
		}
	}
	// A value that was transformed on its way into the hash lands, transformed, where the hash does.
	isOfChanged := slices.ContainsFunc(all, func(other *succession) bool {
		return other.earlier.shape() == textShape && other.earlier.Text != other.today.Text && slices.ContainsFunc(other.places, func(place Place) bool {
			own, isThere := s.earlier.placeAt(place.Field)
			return isThere && place.Transformed && own.Line == place.Line
		})
	})
	if isOfChanged || s.earlier.Input == s.today.Input {
		return s.today.Content
	}
	return s.earlier.Content
}

// certificateFor returns one that has the earlier names, from today's CA.
func (s *succession) certificateFor(changed map[string]Content) Content {
	earlier, today := parseCertificate(s.earlier.Text), parseCertificate(s.today.Text)
	if earlier == nil || today == nil || earlier.IsCA {
		return s.today.Content
	}
	ca, isNewCA := changed[s.earlier.Input]
	hasNames := !slices.ContainsFunc(names(earlier), func(name string) bool { return !slices.Contains(names(today), name) })
	switch {
	case hasNames && (!isNewCA || s.today.Input == digest(ca.Text)):
		return s.today.Content
	case !isNewCA:
		return s.earlier.Content
	}
	reissued, err := reissue(earlier, s.today.Key, ca)
	if err != nil {
		return s.today.Content // The CA's key was never stored, or the certificate's is not ours.
	}
	return reissued
}

func reissue(certificate *x509.Certificate, key string, ca Content) (Content, error) {
	signer, err := parseKey(key)
	if err != nil {
		return Content{}, err
	}
	template, err := request{name: certificate.Subject.CommonName}.template(time.Now())
	if err != nil {
		return Content{}, err
	}
	template.DNSNames, template.IPAddresses = certificate.DNSNames, certificate.IPAddresses
	template.NotAfter = template.NotBefore.Add(life(certificate))
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // It never fails.
	text, err := (&Generator{}).issue(template, signer, &keyPair{ca.Text, ca.Key}, rand.NewChaCha8(seed))
	return Content{Text: text, Key: key, Input: digest(ca.Text)}, err
}
