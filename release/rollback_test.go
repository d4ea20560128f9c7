package release

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/topoform/topoform/manifest"
)

func TestRollbackNeedsNoChart(t *testing.T) {
	f := newFixture(t, settings, when("more", configMap("more", "")), when("more", claim), hook("undo", "pre-rollback"))
	f.apply("value=a")
	f.apply("value=b", "more=true")
	f.must(os.RemoveAll(f.spec.Chart))

	_, err := f.rollback(7)
	f.wantError(err, "no revision 7")
	_, err = f.rollback(0)
	f.must(err)
	equal(f, "value", f.configMap("settings").Data["value"], "a")
	equal(f, "the newer ConfigMap", f.configMap("more"), nil)
	equal(f, "claims kept", f.count("PersistentVolumeClaim/data: kept"), 1)
	equal(f, "hooks run", f.count("pre-rollback hook succeeded"), 1)

	_, err = f.rollback(1)
	f.must(err)
	f.wantHistory("1 install superseded, 2 upgrade superseded, 3 rollback deployed")
}

func TestRollbackKeepsARegeneratedPassword(t *testing.T) {
	f := newFixture(t, settings, login(randomPassword))
	f.apply("value=a")
	first := f.password()
	f.spec.Regenerate = manifest.Targets{"Secret/login"}
	f.apply("value=b")
	second := f.password()
	equal(f, "password was regenerated", second != first, true)

	_, err := f.rollback(1)
	f.must(err)
	equal(f, "password", f.password(), second)
}

func TestTenRevisionsAreKept(t *testing.T) {
	f := newFixture(t, settings)
	for i := range 12 {
		f.apply(fmt.Sprint("value=", i))
	}
	equal(f, "Secrets", len(f.secretNames()), 1+keptRevisions)
	_, err := f.rollback(2)
	f.wantError(err, "no revision 2")
	_, err = f.rollback(3)
	f.must(err)
	equal(f, "value", f.configMap("settings").Data["value"], "2")
}

func TestAtomic(t *testing.T) {
	f := newFixture(t, settings, when("broken", neverReady))
	f.spec.Atomic, f.spec.Timeout = true, 5*time.Second
	_, err := f.try("value=a", "broken=true")
	f.wantError(err, "timed out", "Deployment/web", "install was deleted")
	equal(f, "Secrets left", len(f.secretNames()), 0)

	f.apply("value=a")
	uid := f.configMap("settings").UID
	_, err = f.try("value=b", "broken=true")
	f.wantError(err, "timed out", "rolled back to revision 1")
	equal(f, "is ErrRolledBack", errors.Is(err, ErrRolledBack), true)
	equal(f, "value", f.configMap("settings").Data["value"], "a")
	equal(f, "UID", f.configMap("settings").UID, uid)
	f.wantHistory("1 install superseded, 2 upgrade failed, 3 rollback deployed")
	f.quiet("value=a")
}

func TestAtomicDeletesOnlyWhatItsOwnRunInstalled(t *testing.T) {
	f := newFixture(t, settings, when("broken", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 99999}]}}"))
	_, err := f.try("value=a", "broken=true")
	f.wantError(err, "spec.ports")
	f.spec.Atomic = true
	_, err = f.try("value=b", "broken=true")
	f.wantError(err, "spec.ports", "no earlier revision has worked")
	equal(f, "the ConfigMap exists", f.configMap("settings") != nil, true)
}

func TestRollbackKeepsWhatTheChartRendersOnlyOnce(t *testing.T) {
	f := newFixture(t, settings, `{{ if not (lookup "v1" "Secret" .Release.Namespace "login") }}`+"\n"+login(randomPassword)+"\n{{ end }}")
	f.apply("value=a")
	password := f.password()
	f.apply("value=b")
	f.apply("value=c")
	for range 2 {
		_, err := f.rollback(0)
		f.must(err)
		equal(f, "password", f.password(), password)
	}
}

func TestARollbackThatTimedOutIsResumed(t *testing.T) {
	f := newFixture(t, settings, neverReady)
	f.apply("value=good")
	f.apply("value=bad")
	_, err := f.runner.Rollback(t.Context(), f.spec.Namespace, f.spec.Name, 0, Policy{Timeout: 2 * time.Second})
	f.wantError(err, "timed out")
	f.mustRollBack(0)
	equal(f, "value", f.configMap("settings").Data["value"], "good")
	f.wantHistory("1 install superseded, 2 upgrade superseded, 3 rollback deployed")
}
