package release

import (
	"slices"
	"testing"

	"github.com/topoform/topoform/render"
)

// reversed is the chart's list of accounts, backwards.
var reversed = []string{`accounts=[{"id": 3, "role": "owner"}, {"id": 2, "role": "writer"}, {"id": 1, "role": "reader"}]`}

func TestFormat1MigratesWithNoObjectWritten(t *testing.T) {
	for name, set := range map[string][]string{"installed": nil, "upgraded": {"metrics=true"}} {
		t.Run(name, func(t *testing.T) {
			f := leftByFormat1(t, name)
			before := f.secretData()
			equal(f, "changes in the diff", len(f.diff(set...).Changes), 0)
			for _, write := range f.writes(func() { equal(f, "it is an upgrade", f.apply(set...).Upgraded, false) }) {
				equal(f, "what the migration wrote", write.Name, RecordName(f.spec.Name))
			}
			equal(f, "format", f.record().Format, recordFormat)
			f.quiet(set...)

			f.loseSecrets()
			f.apply(set...)
			f.wantSecretData("they were lost", before)
		})
	}
}

func TestFormat1RestoresSecretsThatWereLostBeforeTheMigration(t *testing.T) {
	f := leftByFormat1(t, "installed")
	before := f.secretData()
	f.loseSecrets()
	f.apply()
	f.wantSecretData("the migration", before)
}

func TestFormat1MigratesWhileItsListIsReversed(t *testing.T) {
	f := leftByFormat1(t, "installed")
	before := f.secretData()
	f.spec.SetJSON = reversed
	f.apply()
	f.wantSecretData("the migration", before)
	f.quiet()

	f.spec.SetJSON = nil
	f.apply()
	f.wantSecretData("the list was turned back", before)
}

func TestFormat1RollsBackPastASecretAddedSince(t *testing.T) {
	f := leftByFormat1(t, "installed")
	before := f.secretData()
	f.apply("metrics=true")
	upgraded := f.secretData()
	equal(f, "the database's password", upgraded["database/password"], before["database/password"])
	if slices.Contains([]string{"", before["database/password"]}, upgraded["metrics/password"]) {
		t.Errorf("the new Secret has no password of its own: %q", upgraded["metrics/password"])
	}

	_, err := f.rollback(1)
	f.must(err)
	f.wantSecretData("the rollback", before)
	f.apply("metrics=true")
	f.wantSecretData("the second upgrade", upgraded)
}

// The key under which revision 1 has the database's password is, in the record, that of the Secret added above it.
func TestFormat1RollsBackPastASecretThatItAddedItself(t *testing.T) {
	for name, migrates := range map[string]bool{"at once": false, "after the migration": true} {
		t.Run(name, func(t *testing.T) {
			f := leftByFormat1(t, "upgraded")
			upgraded, want := f.secretData(), f.secretData()
			equal(f, "the database's password", upgraded["database/password"], f.secretDataLeftBy("installed")["database/password"])
			if migrates {
				f.apply("metrics=true")
			}
			_, err := f.rollback(1)
			f.must(err)
			delete(want, "metrics/password")
			f.wantSecretData("the rollback", want)
			f.apply()
			f.wantSecretData("an apply of the same values", want)
			f.apply("metrics=true")
			f.wantSecretData("the second upgrade", upgraded)
		})
	}
}

func TestFormat1DeletedReleaseIsReinstalledWithItsPasswords(t *testing.T) {
	f := leftByFormat1(t, "deleted")
	equal(f, "Secret keys left", len(f.secretData()), 1) // The one that the chart looks up.
	f.apply("metrics=true")
	f.wantSecretData("the new install", f.secretDataLeftBy("upgraded"))
	f.quiet("metrics=true")
}

func TestFormat1KeepsItsPasswordsWhenDeletingMigratesIt(t *testing.T) {
	f := leftByFormat1(t, "installed")
	before := f.secretData()
	f.delete(Policy{NoWait: true})
	equal(f, "format", f.record().Format, recordFormat)
	f.spec.SetJSON = reversed
	f.apply()
	f.wantSecretData("the new install", before)
}

func TestFormat1RevisionsHaveHelm3sRules(t *testing.T) {
	f := leftByFormat1(t, "installed")
	f.spec.Helm = render.Helm4
	f.apply("metrics=true")
	equal(f, "Helm after the upgrade", f.record().helm(), render.Helm4)
	_, err := f.rollback(1)
	f.must(err)
	equal(f, "Helm after the rollback", f.record().helm(), render.Helm3)
}
