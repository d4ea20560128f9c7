package release

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/manifest"
)

func secretWith(name string, lines ...string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata:\n  name: " + name + "\nstringData:\n  " + strings.Join(lines, "\n  ")
}

func drawnIn(name string) string { return secretWith(name, "password: "+randomPassword) }

// passwords returns the live Secrets' values, as name/key.
func (f *fixture) passwords() map[string]string {
	return passwordsIn(liveRelease{f}.secrets())
}

// keeps checks that each place which outlasts a step has its value, and that no two places share one.
func (f *fixture) keeps(before map[string]string, places ...string) {
	f.Helper()
	after := f.passwords()
	if got := sortedKeys(after); !slices.Equal(got, places) {
		f.Errorf("the places are %q, want %q", got, places)
	}
	for place, password := range after {
		if old, existed := before[place]; existed && old != password {
			f.Errorf("%s has changed", place)
		} else if !existed && slices.Contains(slices.Collect(maps.Values(before)), password) {
			f.Errorf("%s has inherited a password", place)
		}
	}
}

func (f *fixture) remove(name string) { f.must(os.Remove(filepath.Join(f.spec.Chart, name))) }

func (f *fixture) editSecret(name, key, value string) {
	patch := fmt.Appendf(nil, `{"stringData": {%q: %q}}`, key, value)
	_, err := f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).Patch(f.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	f.must(err)
}

func (f *fixture) deleteSecret(name string) {
	f.must(f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).Delete(f.Context(), name, metav1.DeleteOptions{}))
}

func (f *fixture) regenerate(target manifest.Target, set ...string) {
	f.Helper()
	f.spec.Regenerate = manifest.Targets{target}
	f.apply(set...)
	f.spec.Regenerate = nil
}

func (f *fixture) mustRollBack(number int) {
	f.Helper()
	_, err := f.rollback(number)
	f.must(err)
}

func TestARollbackPastAnOptionalSecretKeepsTheOther(t *testing.T) {
	f := newFixture(t, when("cache", drawnIn("cache")), drawnIn("db"))
	f.apply()
	before := f.passwords()
	f.apply("cache=true")
	f.keeps(before, "cache/password", "db/password")
	withCache := f.passwords()
	f.mustRollBack(1)
	f.keeps(before, "db/password")
	f.quiet()
	f.apply("cache=true")
	f.keeps(withCache, "cache/password", "db/password")
}

func TestAFailedAtomicUpgradeKeepsOnePasswordAndRemovesTheOther(t *testing.T) {
	f := newFixture(t, when("cache", drawnIn("cache")+"\n---\n"+neverReady), drawnIn("db"))
	f.apply()
	before := f.passwords()
	f.spec.Atomic, f.spec.Timeout = true, 3*time.Second
	_, err := f.try("cache=true")
	f.wantError(err, "rolled back to revision 1")
	f.keeps(before, "db/password")
}

func TestUsersKeepTheirPasswordsInAnyOrder(t *testing.T) {
	f := newFixture(t, "{{ range .Values.users }}\n---\n"+drawnIn("{{ .login }}")+"\n{{ end }}")
	f.apply("users[0].login=a,users[1].login=b")
	before := f.passwords()
	f.apply("users[0].login=b,users[1].login=a")
	f.keeps(before, "a/password", "b/password")
	f.apply("users[0].login=z,users[1].login=a")
	f.keeps(before, "a/password", "z/password")
}

func TestDocumentsAndFilesChangePlaces(t *testing.T) {
	f := newFixture(t, drawnIn("a"), drawnIn("b"), when("c", drawnIn("c")), when("d", drawnIn("d")))
	f.file("templates/other.yaml", drawnIn("e"))
	f.apply("c=true")
	before := f.passwords()
	f.chart(drawnIn("b"), drawnIn("a"), when("c", drawnIn("c")), when("d", drawnIn("d")))
	f.apply("d=true")
	f.keeps(before, "a/password", "b/password", "d/password", "e/password")
	f.chart(drawnIn("e"))
	f.file("templates/other.yaml", drawnIn("b")+"\n---\n"+drawnIn("a"))
	f.apply()
	f.keeps(before, "a/password", "b/password", "e/password")
}

func TestANewSecretTakesTheTemplateOfOneThatHasMoved(t *testing.T) {
	for _, later := range []bool{false, true} {
		t.Run(fmt.Sprint("later ", later), func(t *testing.T) {
			f := newFixture(t, drawnIn("db"))
			f.apply()
			before := f.passwords()
			f.file("templates/db.yaml", drawnIn("db"))
			if later {
				f.chart()
				f.apply()
			}
			f.chart(drawnIn("new"))
			f.apply()
			f.keeps(before, "db/password", "new/password")
		})
	}
}

func TestAReinstallOverAKeptClaimHasItsPassword(t *testing.T) {
	f := newFixture(t, when("cache", drawnIn("cache")), drawnIn("db"), claim)
	f.apply("cache=true")
	before := f.passwords()
	f.delete(Policy{})
	f.apply()
	f.keeps(before, "db/password")

	f.delete(Policy{})
	f.remove("templates/all.yaml")
	f.file("templates/renamed.yaml", strings.Join([]string{drawnIn("db"), drawnIn("cache"), claim}, "\n---\n"))
	f.apply()
	f.keeps(before, "cache/password", "db/password")
}

func TestARotatedPasswordOutlastsARollback(t *testing.T) {
	const kept = `{{ $p := randAlphaNum 20 }}{{ with lookup "v1" "Secret" .Release.Namespace "login" }}{{ $p = b64dec .data.password }}{{ end }}`
	for name, test := range map[string]struct {
		draw   string
		rotate func(*fixture)
	}{
		"regenerated":              {`{{ $p := randAlphaNum 20 }}`, func(f *fixture) { f.regenerate("Secret/login", "value=b") }},
		"regenerated under lookup": {kept, func(f *fixture) { f.regenerate("Secret/login", "value=b") }},
		"by hand": {kept, func(f *fixture) {
			f.editSecret("login", "password", "chosen-by-hand")
			f.apply("value=b")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.draw+"\n"+login("{{ quote $p }}"), settings,
				secretWith("derived", "hash: {{ sha256sum $p | quote }}", `line: "{{ .Values.value }} {{ $p | sha1sum | trunc 20 }}"`, `url: "db://{{ $p }}@{{ .Values.value }}"`))
			f.apply("value=a")
			first := f.password()
			test.rotate(f)
			want := f.passwords()
			if want["login/password"] == first || want["derived/hash"] != fmt.Sprintf("%x", sha256.Sum256([]byte(want["login/password"]))) {
				t.Fatalf("the rotation gave %v", want)
			}

			f.mustRollBack(1)
			want["derived/line"], want["derived/url"] = "a"+want["derived/line"][1:], strings.TrimSuffix(want["derived/url"], "b")+"a"
			if diff := cmp.Diff(want, f.passwords()); diff != "" {
				t.Errorf("after the rollback (-want +got):\n%s", diff)
			}
			f.quiet("value=a")
			f.deleteSecret("login")
			f.apply("value=a")
			equal(f, "the password that came back", f.password(), want["login/password"])
		})
	}
}

func TestAValueThatCannotBeReadBackOutlastsARollback(t *testing.T) {
	f := newFixture(t, login(lookedUp), settings)
	f.apply("value=a")
	f.editSecret("login", "password", "two\nlines")
	f.apply("value=b")
	f.mustRollBack(1)
	equal(f, "password", f.password(), "two\nlines")
}

func TestAPasswordChangedByHandOutlastsARollbackThatComesNext(t *testing.T) {
	f := newFixture(t, login(lookedUp), settings)
	f.apply("value=a")
	f.apply("value=b")
	f.editSecret("login", "password", "chosen-by-hand")
	f.mustRollBack(1)
	equal(f, "password", f.password(), "chosen-by-hand")
	f.deleteSecret("login")
	f.apply("value=a")
	equal(f, "the password that came back", f.password(), "chosen-by-hand")
}

func TestAPasswordThatTheUserGaveGoesBackWithARollback(t *testing.T) {
	f := newFixture(t, login("{{ .Values.password | default (randAlphaNum 20) | quote }}"))
	f.apply()
	generated := f.password()
	f.apply("password=given-by-the-user")
	f.mustRollBack(1)
	equal(f, "password", f.password(), generated)
}

func TestWithNoRecordALivePasswordStaysOrTheApplyIsRefused(t *testing.T) {
	f := newFixture(t, drawnIn("plain"), when("hashed", login("{{ randAlphaNum 20 | sha256sum | quote }}")))
	f.apply("hashed=true")
	before := f.passwords()
	f.deleteSecret(RecordName("app"))
	for _, f.spec.Adopt = range []bool{false, true} {
		writes := f.writes(func() {
			_, err := f.try("hashed=true")
			f.wantError(err, `Secret/login key "password"`, "--regenerate Secret/login")
		})
		equal(f, "writes", len(writes), 0)
	}
	f.regenerate("Secret/login", "hashed=true")
	equal(f, "the other password", f.passwords()["plain/password"], before["plain/password"])
}

func TestLostSecretsComeBackUnderAChartThatDemandsThem(t *testing.T) {
	const helper = `{{ define "password" }}{{ $root := first . }}{{ with lookup "v1" "Secret" $root.Release.Namespace (last .) }}{{ b64dec .data.password }}
{{- else }}{{ if $root.Release.IsUpgrade }}{{ fail "the Secret is gone" }}{{ end }}{{ randAlphaNum 20 }}{{ end }}{{ end }}`
	demanding := func(name string) string {
		return secretWith(name, `password: {{ include "password" (list $ "`+name+`") | quote }}`)
	}
	f := newFixture(t, helper, demanding("admin"), demanding("db"), settings,
		`{{ if not (lookup "v1" "Secret" .Release.Namespace "once") }}`+"\n"+drawnIn("once")+"\n{{ end }}",
		secretWith("blank", `password: {{ if .Release.IsInstall }}`+randomPassword+`{{ else }}{{ lookup "v1" "Secret" .Release.Namespace "blank" | dig "data" "password" "" | b64dec | quote }}{{ end }}`))
	f.apply("value=a")
	before := f.passwords()
	liveRelease{f}.loseSecrets()
	f.apply("value=b")
	f.keeps(before, "admin/password", "blank/password", "db/password", "once/password")
}

func TestARenamedObjectKeepsItsPassword(t *testing.T) {
	f := newFixture(t, drawnIn("{{ .Values.name }}"))
	f.apply("name=old")
	password := f.passwords()["old/password"]
	f.apply("name=new")
	equal(f, "passwords", fmt.Sprint(f.passwords()), fmt.Sprint(map[string]string{"new/password": password}))
	f.regenerate("Secret/new", "name=new")
	password = f.passwords()["new/password"]
	f.mustRollBack(1)
	equal(f, "passwords", fmt.Sprint(f.passwords()), fmt.Sprint(map[string]string{"old/password": password}))
}
