package crdschema

import (
	"testing"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

func TestLostFields(t *testing.T) {
	const open = "{x-kubernetes-preserve-unknown-fields: true}"
	for _, test := range []struct {
		from, to, value string
		lost            bool
	}{
		{"{properties: {a: {}}}", open, "{a: 1}", false},
		{open, "{properties: {a: {}}}", "{a: 1}", false},
		{open, "{properties: {a: {}}}", "{b: 1}", true},
		{"{items: {properties: {a: {}}}}", "{items: {}}", "[{}, {a: 1}]", true},
		{"{additionalProperties: {properties: {a: {}}}}", "{additionalProperties: {}}", "{any: {a: 1}}", true},
		{"{properties: {a: {}}}", "{additionalProperties: {}}", "{a: 1}", false},
	} {
		objects, err := manifest.Parse("", []byte("{apiVersion: v1, kind: Case, from: "+test.from+", to: "+test.to+", spec: "+test.value+"}"))
		if err != nil {
			t.Fatal(err)
		}
		parsed := objects[0]
		lost := false
		for _, path := range LostPaths(untyped.Map(parsed.Field("from")), untyped.Map(parsed.Field("to")), []string{"spec"}) {
			lost = lost || HasValue(parsed.Object, path)
		}
		if lost != test.lost {
			t.Errorf("%+v: lost = %t", test, lost)
		}
	}
}
