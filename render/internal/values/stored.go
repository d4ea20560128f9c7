package values

import (
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/strvals"
)

// Stored holds values that were read from a Secret or a ConfigMap.
type Stored struct {
	// Name is for errors.
	Name string
	Text string
	// TargetPath is the path to set to Text, written as for --set. If it is empty, Text is a values file.
	TargetPath string
	// Secret is set if no part of Text may be shown.
	Secret bool
}

// targetedValue is stored text with a TargetPath.
type targetedValue struct {
	Stored
	content
}

// With returns the user's values together with stored ones. Stored files have a lower precedence than all of the user's
// values, and text with a TargetPath a higher one. u may be nil.
func (r Reader) With(u *User, stored []Stored) (*User, error) {
	var with User
	if u != nil {
		with = *u
	}
	var below []layer
	for _, s := range stored {
		decrypt := r.decryptValues
		if s.TargetPath != "" {
			decrypt = r.decrypt
		}
		decrypted, err := decrypt(s.Name, []byte(s.Text))
		switch {
		case err != nil:
			return nil, err
		case s.Secret && s.TargetPath != "":
			decrypted.secrets = append(decrypted.secrets, string(decrypted.text))
		case s.Secret:
			decrypted.secrets = allValuesIn(decrypted.text)
		}
		if s.TargetPath != "" {
			with.targets = append(slices.Clip(with.targets), targetedValue{s, decrypted})
		} else {
			below = append(below, layer{content: decrypted, storedIn: s.Name})
		}
	}
	with.layers = slices.Concat(below, with.layers)
	return &with, nil
}

// assign sets the text as --set-file does, so that nothing in it is read as a number, a list or another key.
func (t targetedValue) assign(values map[string]any) error {
	if strvals.ParseIntoFile(t.TargetPath+"=-", values, func([]rune) (any, error) { return string(t.text), nil }) != nil {
		return fmt.Errorf("%s: the targetPath %s cannot be read, or does not fit the other values", t.Name, t.TargetPath)
	}
	return nil
}
