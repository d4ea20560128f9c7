package fields

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/manifest"
)

// object has this spec, and an entry in managedFields for each "manager: fields of the spec".
func object(t *testing.T, spec string, owners ...string) *manifest.Object {
	t.Helper()
	objects, err := manifest.Parse("", []byte("{apiVersion: v1, kind: Case, metadata: {name: a}, spec: "+spec+"}"))
	if err != nil {
		t.Fatal(err)
	}
	var entries []metav1.ManagedFieldsEntry
	for _, owner := range owners {
		manager, owned, _ := strings.Cut(owner, ": ")
		encoded, err := yaml.YAMLToJSON([]byte("{f:spec: " + owned + "}"))
		if err != nil {
			t.Fatal(err)
		}
		operation := metav1.ManagedFieldsOperationUpdate
		if manager == "us" {
			operation = metav1.ManagedFieldsOperationApply
		}
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: manager, Operation: operation, APIVersion: "v1", FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(encoded)),
		})
	}
	objects[0].SetManagedFields(entries)
	return objects[0]
}

func spec(names ...any) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, name := range names {
		set.Insert(fieldpath.MakePathOrDie("spec", name))
	}
	return set
}

func wantSpec(t *testing.T, got *manifest.Object, want string) {
	t.Helper()
	if diff := cmp.Diff(object(t, want).Field("spec"), got.Field("spec")); diff != "" {
		t.Errorf("spec (-want +got):\n%s", diff)
	}
}

const (
	itemA = `'k:{"name":"a"}': {.: {}, f:name: {}, f:value: {}}`
	itemB = `'k:{"name":"b"}': {.: {}, f:name: {}, f:value: {}}`
)

func TestPredict(t *testing.T) {
	for name, test := range map[string]struct {
		live       string
		owners     []string
		sent, want string
	}{
		"a field that we drop goes":    {"{a: 1, b: 2}", []string{"us: {f:a: {}, f:b: {}}"}, "{a: 3}", "{a: 3}"},
		"a stranger's field stays":     {"{a: 1, b: 2}", []string{"us: {f:a: {}}", "them: {f:b: {}}"}, "{a: 1}", "{a: 1, b: 2}"},
		"a default stays":              {"{a: 1, b: 2}", []string{"us: {f:a: {}}"}, "{a: 1}", "{a: 1, b: 2}"},
		"a shared field stays":         {"{a: 1, b: 2}", []string{"us: {f:a: {}, f:b: {}}", "them: {f:b: {}}"}, "{a: 1}", "{a: 1, b: 2}"},
		"an atomic list is replaced":   {"{l: [x, w]}", []string{"them: {f:l: {}}"}, "{l: [z]}", "{l: [z]}"},
		"an atomic map is replaced":    {"{m: {x: 1}}", []string{"us: {f:m: {}}"}, "{m: {z: 1}}", "{m: {z: 1}}"},
		"their part of our map stays":  {"{m: {a: 1, b: 2}}", []string{"us: {f:m: {f:a: {}}}", "them: {f:m: {f:b: {}}}"}, "{}", "{m: {b: 2}}"},
		"our item goes, theirs stays":  {"{l: [{name: a}, {name: b}]}", []string{"us: {f:l: {" + itemA + "}}", "them: {f:l: {" + itemB + "}}"}, "{l: [{name: c}]}", "{l: [{name: c}, {name: b}]}"},
		"a defaulted key is no change": {"{l: [{name: a, zone: x}]}", []string{`us: {f:l: {'k:{"name":"a","zone":"x"}': {.: {}, f:name: {}}}}`}, "{l: [{name: a}]}", "{l: [{name: a, zone: x}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			wantSpec(t, Predict(object(t, test.live, test.owners...), object(t, test.sent), NoHandover("us")), test.want)
		})
	}
}

func TestHandover(t *testing.T) {
	live := object(t, "{}", "us: {f:a: {}, f:b: {}}", "helm: {f:c: {}}", "them: {f:d: {}, f:m: {.: {}, f:x: {}}}")
	for name, test := range map[string]struct {
		change func(*Handover)
		want   string
	}{
		"none":        {func(*Handover) {}, ""},
		"predecessor": {func(h *Handover) { h.Predecessors = []string{"helm"} }, "them v1: d m m.x; us v2: a b c"},
		"take":        {func(h *Handover) { h.Take = spec("m") }, "helm v1: c; them v1: d; us v2: a b m"},
		"reclaim":     {func(h *Handover) { h.Reclaim = spec("m") }, "helm v1: c; them v1: d m.x; us v2: a b m"},
		"give":        {func(h *Handover) { h.Give = spec("b") }, "helm v1: c; them v1: d m m.x; us v2: a; topoform-ignored v2: b"},
		"migrate":     {func(h *Handover) { h.Migrate = true }, "helm v2: c; them v2: d m m.x; us v2: a b"},
	} {
		t.Run(name, func(t *testing.T) {
			handover := NoHandover("us")
			test.change(&handover)
			var got []string
			for _, entry := range handover.Entries(live, "v2") {
				owned := strings.Fields(strings.ReplaceAll(Decode(entry).String(), ".spec.", ""))
				got = append(got, fmt.Sprintf("%s %s: %s", entry.Manager, entry.APIVersion, strings.Join(slices.Sorted(slices.Values(owned)), " ")))
			}
			if needed := handover.Needed(live); needed != (test.want != "") {
				t.Errorf("needed = %t", needed)
			} else if needed && strings.Join(got, "; ") != test.want {
				t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), test.want)
			}
		})
	}
}

func TestHashSeesOnlyOurFields(t *testing.T) {
	hash := func(managers, ignored []string, owners ...string) string {
		return Hash(object(t, "{}", owners...), managers, ignored)
	}
	us, both, ours := []string{"us"}, []string{"us", "them"}, "us: {f:a: {}, f:b: {}}"
	for name, test := range map[string]struct {
		a, b string
		same bool
	}{
		"a stranger adds a field":   {hash(us, nil, ours), hash(us, nil, ours, "them: {f:c: {}}"), true},
		"a stranger takes ours":     {hash(us, nil, ours), hash(us, nil, "us: {f:a: {}}", "them: {f:b: {}}"), false},
		"an ignored field is taken": {hash(us, []string{"/spec/b"}, ours), hash(us, []string{"/spec/b"}, "us: {f:a: {}}"), true},
		"a shared list is taken":    {hash(both, nil, ours, "them: {f:l: {}}"), hash(both, nil, ours, "other: {f:l: {}}"), false},
	} {
		if same := test.a == test.b; same != test.same {
			t.Errorf("%s: same = %t", name, same)
		}
	}
}

func TestOrder(t *testing.T) {
	order := func(spec string) string {
		live := object(t, spec, "us: {f:env: {"+itemA+", "+itemB+"}, f:volumes: {"+itemA+", "+itemB+"}}")
		return OrderHash(live, OwnedBy(live.GetManagedFields(), "us"))
	}
	applied := order("{env: [{name: a}, {name: b}], volumes: [{name: a}, {name: b}]}")
	for live, same := range map[string]bool{
		"{env: [{name: theirs}, {name: a}, {name: b}]}":                  true,
		"{env: [{name: a}, {name: b}], volumes: [{name: b}, {name: a}]}": true,
		"{env: [{name: b}, {name: a}]}":                                  false,
	} {
		if (order(live) == applied) != same {
			t.Errorf("%s: same = %t", live, !same)
		}
	}
	if one := order("{env: [{name: a}]}"); one != "" {
		t.Errorf("one item has the order %q", one)
	}
}

func compared(live, want *manifest.Object) []Field {
	return Compare(live, want, All(live.GetManagedFields()))
}

func TestRivals(t *testing.T) {
	const port8080 = `them: {f:ports: {'k:{"port":8080,"protocol":"TCP"}': {.: {}, f:port: {}}}}`
	for name, test := range map[string]struct{ kind, live, owner, sent, want string }{
		"budget":             {"PodDisruptionBudget", "{minAvailable: 1}", "them: {f:minAvailable: {}}", "{maxUnavailable: 1}", ".spec.minAvailable"},
		"not a budget":       {"Deployment", "{minAvailable: 1}", "them: {f:minAvailable: {}}", "{maxUnavailable: 1}", ""},
		"defaulted strategy": {"Deployment", "{strategy: {rollingUpdate: {}}}", "us: {f:strategy: {}}", "{strategy: {type: Recreate}}", ".spec.strategy.rollingUpdate"},
		"same strategy":      {"Deployment", "{strategy: {rollingUpdate: {}}}", "us: {f:strategy: {}}", "{strategy: {type: RollingUpdate}}", ""},
		"variable":           {"Pod", "{env: [{name: a, value: x}]}", "them: {f:env: {" + itemA + "}}", "{env: [{name: a, valueFrom: {}}]}", `.spec.env[name="a"].value`},
		"edited port":        {"Service", "{ports: [{name: http, port: 8080}]}", port8080, "{ports: [{name: http, port: 80}]}", `.spec.ports[port=8080,protocol="TCP"]`},
		"edited lone port":   {"Service", "{ports: [{port: 8080}]}", port8080, "{ports: [{port: 80}]}", `.spec.ports[port=8080,protocol="TCP"]`},
		"added port":         {"Service", "{ports: [{name: debug, port: 8080}]}", port8080, "{ports: [{name: http, port: 80}]}", ""},
	} {
		got := fieldpath.NewSet(ExcludedByWanted(test.kind, compared(object(t, test.live, test.owner), object(t, test.sent)))...).String()
		if got != test.want {
			t.Errorf("%s: rivals = %q, want %q", name, got, test.want)
		}
	}
}

func TestAppended(t *testing.T) {
	for name, test := range map[string]struct{ last, live, sent, want string }{
		"appended":              {"[{k: a}]", "[{k: a}, {k: theirs}]", "[{k: a}]", "[{k: a}, {k: theirs}]"},
		"the chart moves on":    {"[{k: a}]", "[{k: a}, {k: theirs}]", "[{k: b}]", "[{k: b}, {k: theirs}]"},
		"ours has a default":    {"[{k: a}]", "[{k: a, d: 1}]", "[{k: b}]", "[{k: b}]"},
		"ours was edited":       {"[{k: a}]", "[{k: edited}, {k: theirs}]", "[{k: a}]", "[{k: a}]"},
		"scalars are one value": {"[a]", "[a, theirs]", "[a]", "[a]"},
		"in a selector":         {"{m: {a: b}}", "{m: {a: b}, e: [{k: theirs}]}", "{m: {a: c}}", "{m: {a: c}, e: [{k: theirs}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			sent := object(t, "{v: "+test.sent+"}")
			all := compared(object(t, "{v: "+test.live+"}", "them: {f:v: {}}"), sent)
			field := all[slices.IndexFunc(all, func(field Field) bool { return field.Name == "v" })]
			merged := field.WithItems(field.ItemsAppendedTo(object(t, "{v: "+test.last+"}").Field("spec", "v")))
			wantSpec(t, Edited(sent, Edit{field.Path, merged}), "{v: "+test.want+"}")
			wantSpec(t, sent, "{v: "+test.sent+"}")
		})
	}
}

func TestLeave(t *testing.T) {
	live := object(t, "{a: 1, env: [{name: a, value: live}], atomic: [{x: live, z: live}]}", "us: {f:a: {}, f:env: {"+itemA+"}, f:atomic: {}}")
	const sent = "{a: 2, env: [{name: a, value: new}], atomic: [{x: new, z: new}]}"
	for pointer, test := range map[string]struct{ want, left string }{
		"/spec/a":           {"{env: [{name: a, value: new}], atomic: [{x: new, z: new}]}", ".spec.a"},
		"/spec/env/*/value": {"{a: 2, env: [{name: a}], atomic: [{x: new, z: new}]}", `.spec.env[name="a"].value`},
		"/spec/atomic/0/x":  {"{a: 2, env: [{name: a, value: new}], atomic: [{x: live, z: new}]}", ""},
	} {
		t.Run(pointer, func(t *testing.T) {
			rest, left := OmitIgnored(object(t, sent), live, All(live.GetManagedFields()), []string{pointer})
			wantSpec(t, rest, test.want)
			if got := fieldpath.NewSet(left...).String(); got != test.left {
				t.Errorf("left %q, want %q", got, test.left)
			}
		})
	}
}

func TestDrop(t *testing.T) {
	sent := object(t, "{l: [{a: 1, b: 1}, {a: null}], x.y: 1}")
	everywhere, _ := Drop(sent, ".spec.l.a")
	wantSpec(t, everywhere, "{l: [{b: 1}, {}], x.y: 1}")
	nulls, _ := DropNull(sent, ".spec.l.a")
	wantSpec(t, nulls, "{l: [{a: 1, b: 1}, {}], x.y: 1}")
	if _, found := Drop(sent, ".spec.x.y"); !found {
		t.Error("a key with a dot was not found")
	}
	if _, found := Drop(sent, ".spec.x"); found {
		t.Error("half of a key was found")
	}
}
