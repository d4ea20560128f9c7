package etcd_test

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/topoform/topoform/manifest"
	renderer "github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// A generated value stays in its place, while a rotation moves CAs between places. Each number must still
// stand for one CA, and no other number for the same.
func TestEachAuthorityStaysItself(t *testing.T) {
	input := renderer.Input{Chart: must(renderer.Load(t.Context(), renderer.Source{Chart: "builtin:etcd"}))(t), Name: "etcd", Namespace: "db"}
	input.Facts = new(topology.Facts)
	live := map[string]*manifest.Object{}
	input.Lookup = func(_ context.Context, _, kind, _, name string) (map[string]any, error) {
		if object := live[kind+"/"+name]; object != nil {
			return object.Object, nil
		}
		return map[string]any{}, nil
	}
	read := func(secret, key string) []*x509.Certificate {
		return must(cert.ParseCertsPEM(must(base64.StdEncoding.DecodeString(live["Secret/"+secret].Text("data", key)))(t)))(t)
	}
	numberOf := map[string]string{}
	for _, step := range []struct{ list, refusal string }{
		{list: "1"}, {"2", "then {2,1}"}, {"2,1", "then {2,1}"}, {list: "1,2"}, {list: "2,1"}, {list: "1,2"}, {list: "2,1"},
		{"2,3", "one at a time"}, {list: "2"}, {"2,1", "higher"}, {list: "2,3"}, {list: "2"}, {list: "2,10"}, {list: "10,2"}, {list: "10"},
	} {
		input.Values = must(renderer.ReadValues(renderer.ValueSources{Set: []string{"tls.authorities={" + step.list + "}"}}))(t)
		out, err := renderer.Render(t.Context(), input)
		if step.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), step.refusal) {
				t.Fatalf("{%s}: the error is %v, and should say %q", step.list, err, step.refusal)
			}
			continue
		}
		check(t, err)
		for _, object := range must(out.Objects())(t) {
			live[object.ID().String()] = object
		}
		input.Generated, input.LiveValues, input.Release.Upgrade = out.Generated, renderer.Upgrading, true

		numbers := strings.Split(step.list, ",")
		for _, secret := range []string{"etcd-member", "etcd-client"} {
			trusted := read(secret, "ca.crt")
			if len(trusted) != len(numbers) {
				t.Fatalf("{%s}: %s trusts %d CAs", step.list, secret, len(trusted))
			}
			for _, ca := range trusted {
				number := strings.TrimPrefix(strings.TrimPrefix(ca.Subject.CommonName, "etcd"), "-")
				if number == "" {
					number = "1"
				}
				if former := numberOf[number]; former != "" && former != string(ca.Raw) || !slices.Contains(numbers, number) {
					t.Fatalf("{%s}: %s trusts CA %s, which is not listed or has changed", step.list, secret, number)
				}
				numberOf[number] = string(ca.Raw)
				if signs := read(secret, "tls.crt")[0].CheckSignatureFrom(ca) == nil; signs != (number == numbers[0]) {
					t.Fatalf("{%s}: that CA %s signs %s is %t", step.list, number, secret, signs)
				}
			}
		}
	}
}
