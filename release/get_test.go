package release

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testsops"
)

func (f *fixture) get(options GetOptions) *Contents {
	f.Helper()
	contents, err := f.runner.Get(f.Context(), f.spec.Namespace, f.spec.Name, options)
	f.must(err)
	return contents
}

func TestGetFollowsRevisions(t *testing.T) {
	f := newFixture(t, settings, login("{{ .Values.auth.password }}"))
	f.file("templates/NOTES.txt", "{{ .Values.value }} with {{ .Values.auth.password }}")
	_, err := f.runner.Get(t.Context(), f.spec.Namespace, f.spec.Name, GetOptions{})
	f.wantError(err, "app")
	f.apply("value=one", "auth.password=First-Word")
	f.apply("value=two", "auth.password=Second-Word")
	told := func(options GetOptions) string {
		contents := f.get(options)
		return fmt.Sprint(contents.Revision.Number, " ", contents.Values, " ", contents.Notes)
	}
	equal(f, "the newest", told(GetOptions{}), "2 map[auth:map[password:***] value:two] two with ***")
	equal(f, "the first", told(GetOptions{Revision: 1, ShowSecrets: true}), "1 map[auth:map[password:First-Word] value:one] one with First-Word")
	f.hides("the first", f.get(GetOptions{Revision: 1}), "-Word", "Rmlyc3Qt")
	_, err = f.runner.Get(t.Context(), f.spec.Namespace, f.spec.Name, GetOptions{Revision: 7})
	f.wantError(err, "no revision 7")

	_, err = f.rollback(1)
	f.must(err)
	equal(f, "after a rollback", told(GetOptions{}), "3 map[auth:map[password:***] value:one] one with ***")

	// Values that change no object write nothing, so the revision keeps those that it was made from.
	f.quiet("value=one", "auth.password=First-Word", "spare=1")
	equal(f, "with another value", told(GetOptions{}), "3 map[auth:map[password:***] value:one] one with ***")
}

func TestDecryptedValuesStayHiddenInAnyObject(t *testing.T) {
	key := testsops.NewKey(t)
	key.Use(t)
	f := fixtureOn(t, testcluster.Shared(t), settings, configMap("short", "{{ .Values.short }}"),
		"apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: a, labels: {a: {{ quote .Values.label }}}}")
	f.file("templates/NOTES.txt", "Use {{ .Values.value }}")
	f.file(".helmignore", "secrets.yaml")
	f.spec.Values = []Layer{{File: filepath.Join(f.spec.Chart, "secrets.yaml")}}
	encrypt := func(text string) { f.file("secrets.yaml", key.Encrypt(t, "secrets.yaml", text)) }
	secrets := []string{"Old-Word", "New-Word", "q7z", "q8z", "Bad Label"}

	encrypt("{value: Old-Word, short: q7z, label: fine}")
	f.hides("the first diff", f.diff(), secrets...)
	equal(f, "the notes", f.apply().Notes, "Use ***")
	equal(f, "the value", f.configMap("settings").Data["value"], "Old-Word")
	encrypt("{value: Old-Word, short: q7z, label: fine}")
	f.quiet()

	encrypt("{value: New-Word, short: q8z, label: Bad Label}")
	_, err := f.try()
	f.wantError(err, "ServiceAccount", "***")
	f.hides("the error", fmt.Sprint(err), secrets...)

	encrypt("{value: New-Word, short: q8z, label: fine}")
	preview := f.diff()
	equal(f, "changes", len(preview.Changes), 2)
	f.hides("the diff", preview, secrets...)
	f.apply()

	testsops.Key{}.Use(t)
	for revision := range 3 {
		f.hides("get", f.get(GetOptions{Revision: revision}), secrets...)
	}
	_, err = f.rollback(1)
	f.must(err)
	f.spec.Values = nil
	f.hides("a diff after a rollback", f.diff("value=open", "short=open", "label=open"), secrets...)
}
