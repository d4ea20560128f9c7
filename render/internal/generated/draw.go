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

// kind says how a value relates to others.
type kind int

const (
	// random is made from nothing, as a password is.
	random kind = iota
	// anchor is a CA or a private key, which others may be made from.
	anchor
	// issued is a certificate that is made anew when what it was made from changes.
	issued
	// salted says no more than its input does, as a password's hash.
	salted
)

// draw is one call of a random function in one render.
type draw struct {
	// id is the same in each render of one call of Resolve.
	id string
	Source
	// path is the key that a record of format 1 has for the draw. It is set only where it is needed.
	path string
	// inUnnamedItem is set in a range whose items only their content tells apart.
	inUnnamedItem bool

	// call is the same for the draws of one call in a helper, whoever has included that.
	call string

	kind  kind
	start start
	Content
	// input is the text that the value was made from, in which other draws may land.
	input string
	// verify checks a value that was found in a cluster, and returns it as it is to be remembered.
	verify func(found Content) (Content, bool)

	renewAt time.Time
	// warning and fault matter only if the value lands somewhere. One with a fault must not.
	warning, fault string
}

// start is what a draw is given to begin with.
type start struct {
	Content
	// known is set for a value that is remembered or was found in the cluster.
	known bool
	// fixed is set for a value that the chart keeps through lookup, even if it is due to be made anew.
	fixed bool
}

// recipe says how to make one value.
type recipe struct {
	kind kind
	// input is what the value is made from, and inputDigest what is stored of that.
	input, inputDigest string
	make               func(chance *rand.ChaCha8) (Content, error)
	// holds reports whether a remembered value is still right. When nil, it is while its input is the same.
	holds func(Content) bool
	// fits reports whether a value from a cluster could have come from this recipe. When nil, any could.
	fits func(Content) bool
}

func (r recipe) accepts(content Content) bool {
	if r.holds != nil {
		return r.holds(content)
	}
	return content.Text != "" && (content.Input == "" || content.Input == r.inputDigest)
}

// pinnedSeed is the seed of golden files.
const pinnedSeed = "pinned"

// Generator draws the values of one render.
type Generator struct {
	now time.Time
	// seed, when set, makes every draw repeatable, quick and worthless as a secret.
	seed string
	keys *rsaKeys
	// startOf gives each draw its value, if there is one for it. avoid holds those that a probe must not draw.
	startOf   func(*draw) start
	avoid     map[string]*draw
	wantsPath bool
	// withSymbols lets a probe draw any printable character.
	withSymbols bool

	draws  []*draw
	byID   map[string]*draw
	counts map[counter]int
	// bytes is the size of what draws holds.
	bytes int
}

// Secrets lists what the generator has drawn so far and an error must not quote.
func (g *Generator) Secrets() []string {
	var secrets []string
	for _, d := range g.draws {
		if secret := d.secret(); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

func (g *Generator) newDraw(call engine.Call, function string) *draw {
	d := &draw{}
	d.Source, d.inUnnamedItem = g.sourceOf(call, function)
	d.id = d.Origin
	if last := len(call.Path) - 1; last > 0 {
		d.call = call.Path[last-1].Callee + " " + call.Path[last].ID + " " + call.Path[last].Name
	}
	if g.wantsPath {
		d.path = g.pathOf(call, function)
	}
	if g.seed == pinnedSeed {
		d.id = d.path
	}
	return d
}

// fill gives a draw its content. It returns an earlier draw instead where a file is run a second time.
func (g *Generator) fill(d *draw, recipeFor func(previous Content) recipe) (*draw, error) {
	seed := d.id
	for earlier := g.byID[d.id]; earlier != nil; earlier = g.byID[d.id] {
		if r := recipeFor(earlier.Content); earlier.input == r.input && (earlier.start.fixed || earlier.fault != "" || r.accepts(earlier.Content)) {
			return earlier, nil
		}
		d.id, d.Origin = d.id+"+", d.Origin+"+"
	}

	d.start = g.startOf(d)
	r := recipeFor(d.start.Content)
	d.kind, d.input, d.Content = r.kind, r.input, d.start.Content
	d.verify = func(found Content) (Content, bool) {
		if r.kind == salted {
			found.Input = r.inputDigest
		}
		return found, r.fits == nil || r.fits(found)
	}
	if !d.start.fixed && !r.accepts(d.Content) {
		var err error
		if d.Content, err = g.makeContent(r, seed, g.avoid[d.id]); err != nil {
			return nil, err
		}
	}
	g.draws, g.byID[d.id] = append(g.draws, d), d
	g.bytes += len(d.Text) + len(d.input)
	switch {
	case len(g.draws) > limit.Draws:
		return nil, limit.ErrDraws
	case g.bytes > limit.RenderedBytes:
		return nil, limit.ErrRenderedBytes
	}
	return d, nil
}

func (g *Generator) makeContent(r recipe, seed string, avoid *draw) (content Content, err error) {
	if g.seed == "" {
		seed = cryptorand.Text() + cryptorand.Text()
	}
	chance := rand.NewChaCha8(sha256.Sum256([]byte(g.seed + seed + r.inputDigest))) // A cryptographically strong generator.
	// Retry until the value differs, since small ranges collide: at first plainly, and then at all.
	const attempts = 20
	for attempt := range 2 * attempts {
		content, err = r.make(chance)
		if err != nil || avoid == nil || r.kind != random || looksUnlike(avoid.Text, content.Text) || attempt >= attempts && avoid.Text != content.Text {
			break
		}
	}
	content.Input = r.inputDigest
	return content, err
}

// looksUnlike reports whether two values still differ once a template has cut them short, or changed their case.
func looksUnlike(a, b string) bool {
	a, b = strings.TrimRight(strings.ToLower(a), "="), strings.TrimRight(strings.ToLower(b), "=")
	return a == "" || b == "" || a[0] != b[0] && a[len(a)-1] != b[len(b)-1]
}

// isNew reports whether text is that of a value which was neither remembered nor found.
func (g *Generator) isNew(text string) bool {
	for _, d := range g.draws {
		if d.Text == text {
			return !d.start.known
		}
	}
	return false
}
