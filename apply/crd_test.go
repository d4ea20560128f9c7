package apply_test

import (
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

const (
	sizeField  = "size: {type: integer}"
	bothFields = sizeField + ", colour: {type: string}"
)

func TestDefinitionAndResourceInOneUpgrade(t *testing.T) {
	f := newFixture(t)
	f.apply(configMap("c", ""))
	inner := strings.Replace(configMap("inner", ""), "name: inner", "name: inner, namespace: extra-NS", 1)
	f.wantChanges(f.apply(configMap("c", ""), widget("size: 1"), inner, crd(sizeField), namespace("")),
		"create CustomResourceDefinition/widgets.example.NS", "create Namespace/extra-NS", "create ConfigMap/inner", "create Widget/one")

	f.apply(configMap("c", ""), widget("size: 1, colour: red"), crd(bothFields))
	f.want("Widget/one", "spec.colour", "red")

	_, err := f.try(configMap("c", "a: b"), widget("size: -1, colour: red"), crd(strings.Replace(bothFields, "integer", "integer, description: d", 1)),
		strings.Replace(widget("size: wrong"), "name: one", "name: two", 1))
	f.wantError(err, "Widget/two", "size")
	f.want("ConfigMap/c", "data", "<nil>")
}

func TestCRDLosesNoData(t *testing.T) {
	f := newFixture(t)
	f.crds = crd(bothFields + ", unused: {type: string}")
	f.apply(widget("colour: red"))

	f.crds = crd(bothFields)
	f.wantChanges(f.apply(widget("colour: red")), "change CustomResourceDefinition/widgets.example.NS")
	f.crds = crd(sizeField)
	f.refused([]string{"field spec.colour would leave the schema, and Widget/one holds it"}, widget("colour: red"))
	f.crds = strings.Replace(crd(bothFields), "name: v1", "name: v2", 1)
	f.refused([]string{"version v1 would be removed"}, configMap("c", ""))
	f.crds = strings.Replace(crd(bothFields), "{name: v1, served: true, storage: true,",
		"{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}, {name: v1, served: true, storage: false,", 1)
	f.refused([]string{"field spec would leave the schema"}, widget("colour: red"))

	f.crds, f.options.Rollback = crd("colour: {type: string}"), true
	f.quiet(widget("colour: red"))

	f.crds, f.options.Rollback = crd(sizeField), false
	f.apply(widget("size: 1"))
	f.want("Widget/one", "spec", "map[size:1]")
}

func TestForeignCRDIsBorrowed(t *testing.T) {
	f := newFixture(t)
	f.create("someone", crd(bothFields))
	f.crds = crd(sizeField)
	f.wantChanges(f.apply(widget("colour: red")), "create Widget/one")
	f.wantEvent("skipped: it belongs to")
	f.quiet(widget("colour: red"))

	f.crds, f.options.AllowDelete = "", append(f.options.AllowDelete, "*/*")
	f.wantChanges(f.apply(widget("colour: red")))
}

func TestAdoptionTakesOnlyHelmsCRDAndNeverDowngradesIt(t *testing.T) {
	for _, test := range []struct {
		manager, live string
		adopted       bool
	}{{"helm", sizeField, true}, {"helm", bothFields + ", newer: {type: string}", false}, {"olm", sizeField, false}} {
		f := fixtureOn(t, testcluster.Shared(t))
		f.create(test.manager, crd(test.live))
		f.crds, f.options.Adopt = crd(bothFields), true
		if changes := f.apply(); len(changes) > 0 != test.adopted {
			t.Errorf("%+v: changes %v", test, changes)
		}
		f.quiet()
	}
}

func TestOnlyAFirstInstallPostponesAnUnusedCRD(t *testing.T) {
	const createCRD, createLimit = "create CustomResourceDefinition/widgets.example.NS", "create LimitRange/limits"
	chart := []string{deployment("", ""), crd(sizeField), claimsUpTo("1Gi")}
	t.Run("unused", func(t *testing.T) {
		f := newFixture(t)
		f.wantChanges(f.apply(chart...), createLimit, createCRD, "create Deployment/web")
		f.quiet(chart...)
	})
	t.Run("used", func(t *testing.T) {
		f := newFixture(t)
		f.wantChanges(f.apply(crd(sizeField), claimsUpTo("1Gi"), widget("size: 1")), createCRD, createLimit, "create Widget/one")
	})
	t.Run("upgrade", func(t *testing.T) {
		f := newFixture(t)
		f.apply(chart[0])
		f.wantChanges(f.apply(chart...), createCRD, createLimit)
	})
}
