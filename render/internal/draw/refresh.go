package draw

import (
	"encoding/base64"
	"slices"
	"strings"
)

const saltedPrefix = "salted:"

// saltedInput keeps the digest of each input apart, so that Refresher can tell which was generated.
func saltedInput(inputs ...string) string {
	digests := make([]string, len(inputs))
	for i, input := range inputs {
		digests[i] = Digest(input)
	}
	return saltedPrefix + strings.Join(digests, ",")
}

// Refresher returns a function that puts today's values for older ones into a field, or nil if none changed.
func Refresher(then, today map[string]Value) func(field string) string {
	var changed []string
	for key, old := range then {
		if current, found := today[key]; found && current.Text != old.Text {
			changed = append(changed, key)
		}
	}
	var pairs []string
	for _, key := range changed {
		old, current := then[key], today[key]
		madeFromChanged := func(other string) bool { return strings.Contains(old.Input, Digest(then[other].Text)) }
		// The hash of a password that the user gave goes back with that password.
		if strings.HasPrefix(old.Input, saltedPrefix) && old.Input != current.Input && !slices.ContainsFunc(changed, madeFromChanged) {
			continue
		}
		if serves(current, old) {
			pairs = appendForms(appendForms(pairs, old.Text, current.Text), old.Key, current.Key)
		}
	}
	if len(pairs) == 0 {
		return nil
	}
	replacer := strings.NewReplacer(pairs...)
	return func(field string) string { return replaceInLayers(field, replacer, layers) }
}

// serves is false of a certificate that lacks a name which the old one, from the same CA, has.
func serves(current, old Value) bool {
	certificate, previous := parseCertificate(current.Text), parseCertificate(old.Text)
	if certificate == nil || previous == nil || previous.IsCA || current.Input != old.Input {
		return true
	}
	return !slices.ContainsFunc(names(previous), func(name string) bool { return !slices.Contains(names(certificate), name) })
}

// appendForms leaves out a value so short that it would be replaced where it stands by chance.
func appendForms(pairs []string, old, current string) []string {
	const shortest = 5
	if len(old) < shortest || current == "" || isPEM(old) != isPEM(current) {
		return pairs
	}
	for i, form := range forms(old) {
		pairs = append(pairs, form.text, forms(current)[i].text)
	}
	return pairs
}

func replaceInLayers(field string, replacer *strings.Replacer, layers int) string {
	if decoded, isEncoded := decode(field); isEncoded && layers > 1 {
		if replaced := replaceInLayers(decoded, replacer, layers-1); replaced != decoded {
			return base64.StdEncoding.EncodeToString([]byte(replaced))
		}
	}
	return replacer.Replace(field)
}
