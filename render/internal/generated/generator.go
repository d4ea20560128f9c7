package generated

import (
	cryptorand "crypto/rand"
	"crypto/sha256"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/topoform/topoform/render/internal/engine"
	"github.com/topoform/topoform/render/internal/limit"
)

// valueKind says how a value depends on other values.
type valueKind int

const (
	// randomValue is made from nothing, as a password is.
	randomValue valueKind = iota
	// rootOfTrust is a CA or a private key, from which certificates may be made.
	rootOfTrust
	// issuedCertificate is issued again when its CA, its key or its names change.
	issuedCertificate
	// saltedValue is a randomized encoding of an input, such as a bcrypt hash. Any other encoding is as good.
	saltedValue
)

// call is one execution of a generator function in one render.
type call struct {
	// id identifies the call in all the renders of one [Resolve].
	id string
	Source
	// format1Key is the call's key in a record of format 1. It is set only if Generator.needsFormat1Key is.
	format1Key string
	// inUnnamedItem is set inside a range whose items have neither a key nor a name.
	inUnnamedItem bool

	// helperSite is the same for all executions of one expression in a named template, whoever includes it.
	helperSite string

	kind     valueKind
	assigned assignment
	Content
	// input is the text that the value was made from, which may contain the values of other calls.
	input string
	// verify checks that a value found in the cluster could be this call's, and returns it ready to be stored.
	verify func(found Content) (Content, bool)

	renewAt time.Time
	// warning and failure are reported only if some field uses the value.
	warning, failure string
}

// assignment is the value that a call is offered. The call generates a new one if this is empty or out of date.
type assignment struct {
	Content
	// known is set for a value from the Store or from the cluster.
	known bool
	// keptByChart is set for a value that the chart keeps through lookup. It is used even if it is out of date.
	keptByChart bool
}

// recipe says how to make one value.
type recipe struct {
	kind valueKind
	// input is what the value is made from, and inputDigest what is stored of that.
	input, inputDigest string
	produce            func(rng *rand.ChaCha8) (Content, error)
	// isCurrent reports whether a stored value is still right. If it is nil, a value is right while its input is
	// unchanged.
	isCurrent func(Content) bool
	// couldProduce reports whether a value from the cluster could have come from this recipe. If it is nil, any value
	// could.
	couldProduce func(Content) bool
}

func (r recipe) accepts(content Content) bool {
	if r.isCurrent != nil {
		return r.isCurrent(content)
	}
	return content.Text != "" && (content.Input == "" || content.Input == r.inputDigest)
}

func (r recipe) verify(found Content) (Content, bool) {
	if r.kind == saltedValue {
		found.Input = r.inputDigest
	}
	return found, r.couldProduce == nil || r.couldProduce(found)
}

// goldenSeed is the seed of golden files.
const goldenSeed = "pinned"

// Generator implements the generator functions for one render, and records their calls.
type Generator struct {
	now time.Time
	// If seed is set, every value is repeatable and cheap to make, and useless as a secret.
	seed string
	// assign returns the value to offer to a call.
	assign func(*call) assignment
	// avoid holds, by ID, the calls of the base render whose values a probe has to differ from.
	avoid           map[string]*call
	needsFormat1Key bool
	// withSymbols lets randAscii return any printable character in a probe.
	withSymbols bool

	calls  []*call
	byID   map[string]*call
	counts map[ordinalKey]int
	// bytes is the total size of the calls' values and inputs.
	bytes int
}

// Secrets lists the values generated so far that an error must not quote.
func (g *Generator) Secrets() []string {
	var secrets []string
	for _, c := range g.calls {
		if secret := c.secret(); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

func (g *Generator) newCall(position engine.Call, function string) *call {
	c := &call{}
	c.Source, c.inUnnamedItem = g.sourceOf(position, function)
	c.id = c.Origin
	if last := len(position.Path) - 1; last > 0 {
		c.helperSite = position.Path[last-1].Callee + " " + position.Path[last].ID + " " + position.Path[last].Name
	}
	if g.needsFormat1Key {
		c.format1Key = g.format1KeyOf(position, function)
	}
	if g.seed == goldenSeed {
		c.id = c.format1Key
	}
	return c
}

// generate gives a call its value and records it. If the same call has already run with the same input, as when a
// template includes a whole file again for a checksum, it returns that earlier call instead.
func (g *Generator) generate(c *call, recipeFor func(previous Content) recipe) (*call, error) {
	seed := c.id
	for earlier := g.byID[c.id]; earlier != nil; earlier = g.byID[c.id] {
		r := recipeFor(earlier.Content)
		isUsable := func() bool {
			return earlier.assigned.keptByChart || earlier.failure != "" || r.accepts(earlier.Content)
		}
		if earlier.input == r.input && isUsable() {
			return earlier, nil
		}
		c.id += "+"
		c.Origin += "+"
	}

	c.assigned = g.assign(c)
	r := recipeFor(c.assigned.Content)
	c.kind = r.kind
	c.input = r.input
	c.Content = c.assigned.Content
	c.verify = r.verify
	if !c.assigned.keptByChart && !r.accepts(c.Content) {
		fresh, err := g.generateFresh(r, seed, g.avoid[c.id])
		if err != nil {
			return nil, err
		}
		c.Content = fresh
	}
	if err := g.record(c); err != nil {
		return nil, err
	}
	return c, nil
}

// record adds a call to the render, and enforces the limits on their number and size.
func (g *Generator) record(c *call) error {
	g.calls = append(g.calls, c)
	g.byID[c.id] = c
	g.bytes += len(c.Text) + len(c.input)
	switch {
	case len(g.calls) > limit.GeneratorCalls:
		return limit.ErrGeneratorCalls
	case g.bytes > limit.RenderedBytes:
		return limit.ErrRenderedBytes
	}
	return nil
}

// generateFresh makes a new value. In a probe, avoid is the call whose value it has to differ from.
func (g *Generator) generateFresh(r recipe, seed string, avoid *call) (content Content, err error) {
	if g.seed == "" {
		seed = cryptorand.Text() + cryptorand.Text()
	}
	rng := rand.NewChaCha8(sha256.Sum256([]byte(g.seed + seed + r.inputDigest))) // ChaCha8 is cryptographically strong.
	// Retry until the value differs, since small ranges collide. After this many attempts, any difference will do.
	const attempts = 20
	for attempt := range 2 * attempts {
		content, err = r.produce(rng)
		if err != nil || avoid == nil || r.kind != randomValue {
			break
		}
		if differsAtBothEnds(avoid.Text, content.Text) || attempt >= attempts && avoid.Text != content.Text {
			break
		}
	}
	content.Input = r.inputDigest
	return content, err
}

// differsAtBothEnds reports whether two values still differ after a template has truncated them or changed their case.
func differsAtBothEnds(a, b string) bool {
	a, b = strings.TrimRight(strings.ToLower(a), "="), strings.TrimRight(strings.ToLower(b), "=")
	return a == "" || b == "" || a[0] != b[0] && a[len(a)-1] != b[len(b)-1]
}

// isNew reports whether text is a value of this render that came from neither the Store nor the cluster.
func (g *Generator) isNew(text string) bool {
	for _, c := range g.calls {
		if c.Text == text {
			return !c.assigned.known
		}
	}
	return false
}
