package release

import (
	"testing"
)

func (f *fixture) runTests() (*Result, error) {
	return f.runner.Test(f.Context(), f.spec.Namespace, f.spec.Name, TestOptions{})
}

func TestATestCannotReplaceAnObjectOfTheRelease(t *testing.T) {
	f := newFixture(t, settings, hook("settings", "test"))
	f.apply("value=a")
	_, err := f.runTests()
	f.wantError(err, "ConfigMap/settings", "has the name of one of the release's objects")
	equal(f, "value", f.configMap("settings").Data["value"], "a")
}

func TestARevisionFromBeforeTestsWereStoredDoesNotPass(t *testing.T) {
	f := leftByFormat1(t, "upgraded")
	_, err := f.runTests()
	f.wantError(err, "stored without its tests", "apply")
}

func TestAnApplyAddsItsTestsToARevisionThatWasStoredWithoutThem(t *testing.T) {
	f := newFixture(t, settings)
	f.apply()
	f.must(f.runner.updateRecord(t.Context(), f.spec.Namespace, f.spec.Name, func(stored record) record {
		current := stored.current()
		current.Tests, stored.Inputs.Digest = "", "that of an earlier topoform"
		return stored.withCurrent(current)
	}))
	f.chart(settings, hook("check", "test"))
	_, err := f.runTests()
	f.wantError(err, "stored without its tests")

	f.wantDone(f.apply())
	result, err := f.runTests()
	f.must(err)
	f.wantDone(result, "hook ConfigMap/check")
	f.wantHistory("1 install deployed")
}

func TestARollbackBringsBackItsRevisionsTests(t *testing.T) {
	f := newFixture(t, settings, hook(`"check-{{ .Values.value }}"`, "test"))
	f.apply("value=a")
	f.apply("value=b")
	f.mustRollBack(0)
	result, err := f.runTests()
	f.must(err)
	f.wantDone(result, "hook ConfigMap/check-a")
}
