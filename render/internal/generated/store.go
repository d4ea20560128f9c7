package generated

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Store holds a release's generated values. It is saved as JSON in the record, so the names and meanings of its fields
// are fixed. A key is only an identifier, which stays with its value when that moves or is regenerated. Callers never
// change a Store in place.
type Store map[string]Value

// Value is a generated value, with where it came from and where it is used.
type Value struct {
	Content
	Source
	Places []Place `json:"places,omitempty"`
}

// Content is the result of a generator call.
type Content struct {
	// Text is the value, or a certificate.
	Text string `json:"text"`
	// Key is a certificate's private key. A CA that was found in a cluster may have none.
	Key string `json:"key,omitempty"`
	// Input is a digest of what the value was made from. If it is empty, the value is valid for any input.
	Input string `json:"input,omitempty"`
}

// Source describes the call that last returned a value. It is empty for a value of format 1 until that is rendered
// again.
type Source struct {
	// Function includes the arguments that shape the value, as in "randAlphaNum 16".
	Function string `json:"function,omitempty"`
	// Origin is a digest of the call's origin, which is unique within a render.
	Origin string `json:"origin,omitempty"`

	// These digests distinguish several values in one field. Site covers the function and what its result is assigned
	// to. Item covers the items of the ranges around the call, and Traits the fields of the innermost item.
	Site   string   `json:"site,omitempty"`
	Item   string   `json:"item,omitempty"`
	Traits []string `json:"traits,omitempty"`
}

// Place is a field that uses a value, or once did.
type Place struct {
	Field
	// Digest is the digest of the field's whole text.
	Digest string `json:"digest"`
	Surroundings
	Transformed bool `json:"transformed,omitempty"`
	// Form is how a visible value is printed. Layers is how many times the text around it is then encoded in base64.
	Form   form `json:"form,omitempty"`
	Layers int  `json:"layers,omitempty"`
	// Derived holds what a transformed value was turned into, such as its checksum.
	Derived []string `json:"derived,omitempty"`
	// Former is set once the field no longer uses the value.
	Former bool `json:"former,omitempty"`
}

// Surroundings identify a value within its field by digests of the text around it.
type Surroundings struct {
	// Line is a digest of the text around the value on its line. Above is a digest of that text and the line above.
	Line  string `json:"line,omitempty"`
	Above string `json:"above,omitempty"`
	// Order numbers the field's values that have the same Site, as in "2/3". It is empty if there is only one.
	Order string `json:"order,omitempty"`
}

// Secrets lists the values that must not be shown, which is all of them except certificates.
func (s Store) Secrets() []string {
	var secrets []string
	for _, key := range s.keys() {
		if secret := s[key].secret(); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// checksumsKey is the key of a special entry. Its places are the pod annotations that depend on any generated value.
const checksumsKey = "checksums"

// keys returns the keys of the generated values in order, without the entries for checksums and adopted text.
func (s Store) keys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(key string) bool { return isAdoptedKey(key) || key == checksumsKey })
}

func (s Store) clone() Store {
	cloned := make(Store, len(s))
	maps.Copy(cloned, s)
	return cloned
}

func (s Store) unusedKey(wanted string) string {
	for {
		if _, used := s[wanted]; !used {
			return wanted
		}
		wanted += "+"
	}
}

// objects returns the names of the objects in which a value has a current place.
func (s Store) objects() map[string]bool {
	objects := map[string]bool{}
	for _, key := range s.keys() {
		for _, place := range s[key].Places {
			objects[place.Object] = objects[place.Object] || !place.Former
		}
	}
	return objects
}

func (c Content) secret() string {
	if c.shape() == certificateShape {
		return c.Key
	}
	return c.Text
}

// shape is the type of a value. A value can replace only one of the same shape.
type shape int

const (
	textShape shape = iota
	hashShape
	keyShape
	certificateShape
)

func (c Content) shape() shape {
	switch {
	case strings.HasPrefix(c.Text, "-----BEGIN CERTIFICATE"):
		return certificateShape
	case isPEM(c.Text):
		return keyShape
	case strings.HasPrefix(c.Input, saltedPrefix):
		return hashShape
	}
	return textShape
}

func isPEM(text string) bool { return strings.HasPrefix(text, "-----BEGIN ") }

// placeAt returns the value's place in a field, former or not.
func (v Value) placeAt(field Field) (Place, bool) {
	i := slices.IndexFunc(v.Places, func(place Place) bool { return place.Field == field })
	if i < 0 {
		return Place{}, false
	}
	return v.Places[i], true
}

func (v Value) hasPlace(matches func(Field) bool) bool {
	return slices.ContainsFunc(v.Places, func(place Place) bool { return !place.Former && matches(place.Field) })
}

func anyField(Field) bool { return true }

// withContent returns the value with other content. If the text changes, what was derived from the old text is
// forgotten.
func (v Value) withContent(content Content) Value {
	if content.Text != v.Text {
		v.Places = slices.Clone(v.Places)
		for i := range v.Places {
			v.Places[i].Derived = nil
		}
	}
	v.Content = content
	return v
}

// movedTo returns the value with the given places. Its other places are kept, and become former where hasLeft says so.
func (v Value) movedTo(places []Place, hasLeft func(Field) bool) Value {
	// Without a limit, an object with the revision in its name would add a former place on every upgrade.
	const maxFormer = 8
	taken := map[Field]bool{}
	for _, place := range places {
		taken[place.Field] = true
	}
	kept, former := slices.Clone(places), []Place(nil)
	for _, place := range v.Places {
		place.Former = place.Former || hasLeft(place.Field)
		switch {
		case taken[place.Field]:
		case !place.Former:
			kept = append(kept, place)
		case len(former) < maxFormer:
			former = append(former, place)
		}
	}
	slices.SortFunc(kept, func(a, b Place) int { return a.compare(b.Field) })
	v.Places = append(kept, former...)
	return v
}

// digest returns a short digest of text. Records and golden files depend on it, so it must never change.
func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:12])
}

// shortDigest is for texts that only have to be told from a few others.
func shortDigest(parts ...string) string { return digest(parts...)[:10] }
