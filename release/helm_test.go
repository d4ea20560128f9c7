package release

import (
	"testing"

	"github.com/topoform/topoform/render"
)

// newHelmFixture has a chart that shows whose rules rendered it: Helm 4's drop a default that is null.
func newHelmFixture(t *testing.T) *fixture {
	f := newFixture(t, settings, configMap("rules", "{{ if hasKey .Values `unset` }}3{{ else }}4{{ end }}"))
	f.file("values.yaml", "{unset: null, value: a}")
	return f
}

func (f *fixture) wantRules(want string) {
	f.Helper()
	equal(f, "the rules", f.configMap("rules").Data["value"], want)
}

func TestTheRecordRemembersWhichHelm(t *testing.T) {
	f := newHelmFixture(t)
	f.apply()
	f.wantRules("3")

	for _, c := range []struct {
		helm render.Helm
		want string
	}{{render.Helm4, "4"}, {render.Helm3, "3"}} {
		f.spec.Helm = c.helm
		f.apply()
		f.wantRules(c.want)
		f.spec.Helm = 0
		f.quiet()
		f.apply("value=b")
		f.wantRules(c.want)
	}
}

func TestAChoiceOfHelmThatChangesNoObjectIsRemembered(t *testing.T) {
	f := newHelmFixture(t)
	f.apply("unset=given")
	f.spec.Helm = render.Helm4
	f.apply("unset=given")
	f.wantHistory("1 install deployed")

	f.spec.Helm = 0
	f.apply()
	f.wantRules("4")
}

func TestARollbackRestoresItsRevisionsHelm(t *testing.T) {
	f := newHelmFixture(t)
	f.apply()
	f.spec.Helm = render.Helm4
	f.apply()
	f.spec.Helm = 0

	for i, want := range []string{"3", "4"} {
		_, err := f.rollback(i + 1)
		f.must(err)
		f.wantRules(want)
		equal(f, "changes in the diff", len(f.diff().Changes), 0)
		f.apply("value=b")
		f.wantRules(want)
	}
}
