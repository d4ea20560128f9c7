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
	// anchored is set if the value has a YAML anchor, so that an alias may use it under another key.
	anchored bool
	// followsCredential is set if the key may be a part of the credential before it.
	followsCredential bool
}

// source is one layer or assignment, with the values that it sets on its own.
type source struct {
	values map[string]any
	origin func(path []string) Origin
}

func (s source) gives(path []string) bool {
	_, found := tree.Child(tree.At(s.values, path[:len(path)-1]), path[len(path)-1])
	return found
}

// sources lists the layers and assignments, from the lowest precedence to the highest.
func (u *User) sources(version helm.Version, compute Compute) ([]source, error) {
	if u == nil {
		return nil, nil
	}
	var all []source
	for i, l := range u.layers {
		values, err := u.parseLayer(i, version, compute)
		if err != nil {
			return nil, err
		}
		all = append(all, source{values, l.origins()})
	}
	add := func(name string, assign func(map[string]any) error, upToCredential map[string]any) {
		values := map[string]any{}
		_ = assign(values) // It has already succeeded in the merge.
		all = append(all, source{values, func(path []string) Origin {
			return Origin{Source: name, followsCredential: upToCredential != nil && !source{values: upToCredential}.gives(path)}
		}})
	}
	for _, a := range u.assignmentsInOrder(version) {
		add(a.flag, a.assign, a.upToCredential())
	}
	for _, t := range u.targets {
		add(t.Name, t.assign, nil)
	}
	return all, nil
}

// origins returns a function that locates a path in the layer. It parses the file for positions only on the first call.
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

// lineInTemplate searches the text for the keys one after another, since a template is not valid YAML before it has
// run.
func lineInTemplate(template []byte, path []string) (line int) {
	from := 0
	for _, key := range path {
		asKey := regexp.MustCompile(`(?:^|[\s"'{,}])(` + regexp.QuoteMeta(key) + `)["']?\s*:`)
		if found := asKey.FindSubmatchIndex(template[from:]); found != nil {
			from += found[3]
			line = bytes.Count(template[:from], []byte("\n")) + 1
		}
	}
	return line
}
