package render

import (
	"context"
	"fmt"

	"github.com/topoform/topoform/render/internal/reads"
	"github.com/topoform/topoform/render/internal/values"
)

// hiddenPath stands for a key that may be a part of a credential, as b is in the argument password=a,b=c.
const hiddenPath = "***"

// UnusedValue is a value that the user gave and that nothing reads. It never contains the value itself.
type UnusedValue struct {
	// Path is written as for --set.
	Path string
	// Source is a file, a flag, or a Secret or ConfigMap with its key. Line is 0 if there is no line.
	Source string
	Line   int
	// Nearest is the key of the chart that Path most resembles. It is empty if Path is itself a key of the chart.
	Nearest string
	// Known is set if the chart has a default for the key, but does not read it with these values.
	Known bool
	// Subchart is the subchart that the value is for, if that is disabled.
	Subchart string

	// place has the real path, even where Path hides it.
	place ValuePlace
}

// ValuePlace is where the user has written a value. Its fields are as in [UnusedValue], except that Path is never hidden.
// It may be a part of a credential, so a place is for comparing and must not be shown.
type ValuePlace struct {
	Path, Source string
	Line         int
}

// Place returns where the value is written.
func (u UnusedValue) Place() ValuePlace { return u.place }

func (r *Reads) placeOf(path []string, origin values.Origin) ValuePlace {
	return ValuePlace{Path: r.usage.FormatPath(path), Source: origin.Source, Line: origin.Line}
}

// Used lists the places of all the user's values that the render has read. When several renders share a file or a
// flag, a value from there is unused only if none of them lists its place.
func (r *Reads) Used() []ValuePlace {
	var places []ValuePlace
	for path, origin := range r.usage.Used(r.tree) {
		places = append(places, r.placeOf(path, origin))
	}
	return places
}

// GivenValues lists the places of all the user's values, without running the chart's templates. If other renders have
// used all of them, there is no need to trace this one.
func GivenValues(ctx context.Context, in Input) ([]ValuePlace, error) {
	var places []ValuePlace
	err := runSinglePass(ctx, in, func(ctx context.Context, p *pass) error {
		if err := p.mergeUserValues(ctx); err != nil {
			return err
		}
		usage, err := values.NewUsage(p.Values.user, p.userValues, p.Helm.version(), p.computeFunc(ctx))
		if err != nil {
			return err
		}
		everything := &Reads{usage: usage, tree: &reads.Tree{Whole: true}}
		places = everything.Used()
		return nil
	})
	return places, err
}

// Message says what is wrong, and where.
func (u UnusedValue) Message() string {
	where := u.Source
	if u.Line > 0 {
		where = fmt.Sprintf("%s:%d", u.Source, u.Line)
	}
	switch {
	case u.Subchart != "":
		return fmt.Sprintf("%s: nothing reads %s, since subchart %s is off", where, u.Path, u.Subchart)
	case u.Known:
		return fmt.Sprintf("%s: nothing reads %s while the other values are as they are", where, u.Path)
	}
	return fmt.Sprintf("%s: nothing reads %s", where, u.Path)
}

// Fix says what the user can do about it.
func (u UnusedValue) Fix() string {
	switch {
	case u.Path == hiddenPath:
		return `the key follows a comma after a credential; if that comma is part of the credential, write it as \,`
	case u.Nearest != "":
		return fmt.Sprintf("did you mean %s?", u.Nearest)
	case u.Known || u.Subchart != "":
		return "switch on what it belongs to, or remove it"
	}
	return "remove it, or look for the right key in the chart's values.yaml"
}

// Unused lists the user's values that could be removed without changing the render, which must have succeeded.
func (r *Reads) Unused() []UnusedValue {
	var all []UnusedValue
	for _, found := range r.usage.Unused(r.tree) {
		place := r.placeOf(found.Path, found.Origin)
		if found.MayBeSecret {
			all = append(all, UnusedValue{Path: hiddenPath, Source: found.Source, place: place})
			continue
		}
		all = append(all, UnusedValue{
			Path: place.Path, Source: place.Source, Line: place.Line, place: place,
			Nearest: r.usage.FormatPath(found.Nearest), Known: found.Known, Subchart: found.Subchart,
		})
	}
	return all
}
