package values

import (
	"bytes"
	"regexp"
	"sync"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/tree"
)

// Origin is where the user has written a value.
type Origin struct {
	// Source is a file, a flag, or a Secret or ConfigMap with its key.
	Source string
	// Line is 0 if it is not known.
	Line int
	// anchored is set if YAML may repeat the value under another key.
	anchored bool
	// followsCredential is set if the key may be a part of the credential before it.
	followsCredential bool
}

// giver is one layer or assignment, with the values that it gives by itself.
type giver struct {
	values map[string]any
	origin func(path []string) Origin
}

func (g giver) gives(path []string) bool {
	_, found := tree.Child(tree.At(g.values, path[:len(path)-1]), path[len(path)-1])
	return found
}

// givers lists them from the lowest rank up.
func (u *User) givers(version helm.Version, compute Compute) ([]giver, error) {
	if u == nil {
		return nil, nil
	}
	var all []giver
	for i, l := range u.layers {
		values, err := u.parseLayer(i, version, compute)
		if err != nil {
			return nil, err
		}
		all = append(all, giver{values, l.origins()})
	}
	add := func(source string, assign func(map[string]any) error, upToCredential map[string]any) {
		values := map[string]any{}
		_ = assign(values) // It has worked on top of the others.
		all = append(all, giver{values, func(path []string) Origin {
			return Origin{Source: source, followsCredential: upToCredential != nil && !giver{values: upToCredential}.gives(path)}
		}})
	}
	for _, a := range u.inOrder(version) {
		add(a.flag, a.assign, a.upToCredential())
	}
	for _, t := range u.targets {
		add(t.Name, t.assign, nil)
	}
	return all, nil
}

func (l layer) origins() func(path []string) Origin {
	if l.isTemplate() {
		return func(path []string) Origin { return Origin{Source: l.name(), Line: lineInTemplate(l.text, path)} }
	}
	top := sync.OnceValue(func() *text.Place {
		switch {
		case l.storedIn != "":
			return text.PlaceOf(l.storedIn, l.source)
		case l.File != "":
			return text.PlaceOf(l.name(), l.source)
		case l.Node != nil:
			return text.PlaceAt(l.Origin, l.Node)
		}
		return text.PlaceOf("values", nil)
	})
	return func(path []string) Origin {
		place := top().Below(path)
		return Origin{Source: place.Filename(), Line: place.Line(), anchored: place.IsAnchored()}
	}
}

// lineInTemplate looks for the keys one after another, since a template is not YAML until it has run.
func lineInTemplate(template []byte, path []string) (line int) {
	from := 0
	for _, key := range path {
		if found := regexp.MustCompile(`(?:^|[\s"'{,}])(` + regexp.QuoteMeta(key) + `)["']?\s*:`).FindSubmatchIndex(template[from:]); found != nil {
			from += found[3]
			line = bytes.Count(template[:from], []byte("\n")) + 1
		}
	}
	return line
}
