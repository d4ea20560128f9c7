// Package draw makes the values that templates draw at random, and remembers each under the place that
// drew it, so that the next render gives the same.
package draw

import (
	cryptorand "crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"time"
)

// Value is a remembered value, as a release's record stores it.
type Value struct {
	// Text is the value, or a certificate.
	Text string `json:"text"`
	// Key is a certificate's private key. A CA that was found in a cluster may have none.
	Key string `json:"key,omitempty"`
	// Input is a digest of what the value was made from. When empty, the value holds for any input.
	Input string `json:"input,omitempty"`
}

// Secret returns what is secret of the value: all of it, or a certificate's key.
func (v Value) Secret() string {
	if strings.HasPrefix(v.Text, "-----BEGIN CERTIFICATE") {
		return v.Key
	}
	return v.Text
}

// Ledger holds a release's values while it is rendered, perhaps several times.
type Ledger struct {
	Values map[string]Value
	// Fresh holds the keys that had no value before, and have not been found in the cluster since.
	Fresh map[string]bool

	now time.Time
	// seed, when set, makes every draw repeatable, quick and worthless as a secret.
	seed string
	// avoid holds the values that a rival must not draw again.
	avoid map[string]Value
	keys  *rsaKeys
}

// NewLedger starts from a copy of what is remembered. A pinned ledger draws the same on every run.
func NewLedger(remembered map[string]Value, now time.Time, pinned bool) *Ledger {
	l := &Ledger{Values: map[string]Value{}, Fresh: map[string]bool{}, now: now, keys: &rsaKeys{found: map[int]chan *rsa.PrivateKey{}}}
	maps.Copy(l.Values, remembered)
	if pinned {
		l.seed = "pinned"
	}
	return l
}

// Fork returns a copy of l.
func (l *Ledger) Fork() *Ledger {
	fork := *l
	fork.Values, fork.Fresh = maps.Clone(l.Values), maps.Clone(l.Fresh)
	return &fork
}

// Rival returns a ledger that differs from l in the given keys. Comparing their renders shows exactly
// what depends on those values, however a template transforms them.
func (l *Ledger) Rival(keys []string) *Ledger {
	rival := NewLedger(l.Values, l.now, false)
	rival.seed, rival.avoid = "rival", l.Values
	for _, key := range keys {
		delete(rival.Values, key)
	}
	return rival
}

// Kind says how a value relates to others.
type Kind int

const (
	// Random is made from nothing, as a password is.
	Random Kind = iota
	// Anchor is a CA or a private key, which others may be made from.
	Anchor
	// Derived is made from other values and from chance, as a signed certificate is.
	Derived
	// Salted says no more than its input does, as a password's hash.
	Salted
)

// Draw is one use of a value in one render.
type Draw struct {
	Key string
	// Group is the same for draws that only their order tells apart.
	Group string
	// byArguments is set in a range whose turns have no names, where other arguments mean another object.
	byArguments bool
	Kind        Kind
	Value       Value

	// Adopt checks a value that was found in a cluster, and returns it as it is to be remembered.
	Adopt func(found Value) (Value, bool)
	// RenewAt is when a certificate falls due.
	RenewAt time.Time
	// Warning and Fault matter only if the value is printed. A value with a Fault must not be.
	Warning, Fault string
}

// recipe says how to make one value.
type recipe struct {
	kind  Kind
	input string
	make  func(chance *rand.ChaCha8) (Value, error)
	// holds reports whether a remembered value is still right. When nil, it is while its input is the same.
	holds func(Value) bool
	// fits reports whether a value from a cluster could have come from this recipe. When nil, any could.
	fits func(Value) bool
}

// value returns what is remembered under key, after making it if need be.
func (l *Ledger) value(key string, r recipe) (Value, error) {
	value, known := l.Values[key]
	if known && (r.holds == nil && (value.Input == "" || value.Input == r.input) || r.holds != nil && r.holds(value)) {
		return value, nil
	}
	chance := l.chance(key + r.input)
	// A coin comes up the same half of the time, and a rival has to differ.
	const attempts = 20
	for range attempts {
		var err error
		if value, err = r.make(chance); err != nil {
			return Value{}, err
		}
		if avoided, found := l.avoid[key]; !found || avoided.Text != value.Text {
			break
		}
	}
	value.Input = r.input
	l.Values[key] = value
	if !known {
		l.Fresh[key] = true
	}
	return value, nil
}

// chance returns a cryptographically strong generator.
func (l *Ledger) chance(key string) *rand.ChaCha8 {
	if l.seed == "" {
		key = cryptorand.Text() + cryptorand.Text()
	}
	return rand.NewChaCha8(sha256.Sum256([]byte(l.seed + key)))
}

// Digest returns a short digest of text. Records hold these, so it must never change.
func Digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:12])
}
