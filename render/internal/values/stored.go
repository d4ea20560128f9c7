package values

import (
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/strvals"
)

// Stored is values that a cluster holds.
type Stored struct {
	// Name is for errors.
	Name string
	Text string
	// TargetPath is where Text goes, written as for --set. When empty, Text is a file of values.
	TargetPath string
	// Secret is set if nothing of Text may be shown.
	Secret bool
}

// target is text for one path.
type target struct {
	Stored
	content
}

// With returns the user's values with stored ones. Files rank below all of the user's, and text for a path above.
// u may be nil.
func (r Reader) With(u *User, stored []Stored) (*User, error) {
	var with User
	if u != nil {
		with = *u
	}
	var below []layer
	for _, s := range stored {
		open := r.openValues
		if s.TargetPath != "" {
			open = r.open
		}
		opened, err := open(s.Name, []byte(s.Text))
		switch {
		case err != nil:
			return nil, err
		case s.Secret && s.TargetPath != "":
			opened.secrets = append(opened.secrets, string(opened.text))
		case s.Secret:
			opened.secrets = allValuesIn(opened.text)
		}
		if s.TargetPath != "" {
			with.targets = append(slices.Clip(with.targets), target{s, opened})
		} else {
			below = append(below, layer{content: opened, storedIn: s.Name})
		}
	}
	with.layers = slices.Concat(below, with.layers)
	return &with, nil
}

// assign sets the text as --set-file does, so that nothing in it is read as a number, a list or another key.
func (t target) assign(values map[string]any) error {
	if strvals.ParseIntoFile(t.TargetPath+"=-", values, func([]rune) (any, error) { return string(t.text), nil }) != nil {
		return fmt.Errorf("%s: the targetPath %s cannot be read, or does not fit the other values", t.Name, t.TargetPath)
	}
	return nil
}
