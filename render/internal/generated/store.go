package generated

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Store holds a release's values. It is stored as JSON, so a field's name and meaning are fixed. A key means
// nothing, and stays with its value when that is regenerated or moves. A Store is replaced, never edited.
type Store map[string]Value

// Value is a remembered value.
type Value struct {
	Content
	Source
	Places []Place `json:"places,omitempty"`
}

// Content is what a function has drawn.
type Content struct {
	// Text is the value, or a certificate.
	Text string `json:"text"`
	// Key is a certificate's private key. A CA that was found in a cluster may have none.
	Key string `json:"key,omitempty"`
	// Input is a digest of what the value was made from. When empty, the value holds for any input.
	Input string `json:"input,omitempty"`
}

// Source tells how a value was last drawn. A value from a record of format 1 has none until it is drawn again.
type Source struct {
	// Function includes the arguments that shape the value, as in "randAlphaNum 16".
	Function string `json:"function,omitempty"`
	// Origin is a digest that no other draw of the render has.
	Origin string `json:"origin,omitempty"`

	// These tell apart the values in one field. Site stands for the function and what its result is used for, Item for
	// the items of the ranges around the draw, and Traits for the fields of the innermost.
	Site   string   `json:"site,omitempty"`
	Item   string   `json:"item,omitempty"`
	Traits []string `json:"traits,omitempty"`
}

// Place is a field that holds a value, or has held it.
type Place struct {
	Field
	// Digest is that of the field's whole text.
	Digest string `json:"digest"`
	Label
	Transformed bool `json:"transformed,omitempty"`
	// Form is how a visible value is printed, and Layers how often the field is in base64 around that.
	Form   form `json:"form,omitempty"`
	Layers int  `json:"layers,omitempty"`
	// Derived holds what a transformed value has become, such as its checksum.
	Derived []string `json:"derived,omitempty"`
	// Former is set once the value has moved on, or the field holds something else.
	Former bool `json:"former,omitempty"`
}

// Label tells where a value stands within its field.
type Label struct {
	// Line is a digest of the text around the value on its line, and Above of that and the line above.
	Line  string `json:"line,omitempty"`
	Above string `json:"above,omitempty"`
	// Order counts the field's values of the same site, as in "2/3". It is empty for the only one.
	Order string `json:"order,omitempty"`
}

// Secrets lists what must not be shown, which is all but certificates.
func (s Store) Secrets() []string {
	var secrets []string
	for _, key := range s.keys() {
		if secret := s[key].secret(); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// checksumsKey is that of an entry whose places are the pod annotations that depend on any value.
const checksumsKey = "checksums"

// keys lists the values in order, without the entries that are none.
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

// objects returns the objects in which a value has a place.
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

// shape is what kind of thing a value is. One can take the place of another only if they have the same.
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

// withContent returns the value with other content. What the old one had become in a place is then unknown.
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

// movedTo returns the value in new places. Of its others, those that leaves picks become former.
func (v Value) movedTo(places []Place, leaves func(Field) bool) Value {
	// An object that is named for the revision would otherwise add one for ever.
	const maxFormer = 8
	taken := map[Field]bool{}
	for _, place := range places {
		taken[place.Field] = true
	}
	kept, former := slices.Clone(places), []Place(nil)
	for _, place := range v.Places {
		place.Former = place.Former || leaves(place.Field)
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

// shortDigest is for what has only to differ from its few neighbours.
func shortDigest(parts ...string) string { return digest(parts...)[:10] }
