package render

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/manifest"
)

// adopt installs a chart with Helm, adopts it, and checks that no Secret and no pod template has changed.
func adopt(t *testing.T, chartPath string) (*installation, Input, error) {
	t.Helper()
	release := newInstallation(t)
	release.installWithHelm(chartPath)
	c, err := Load(t.Context(), Source{Chart: chartPath})
	must(t, err)
	secrets, objects := release.secrets(), maps.Clone(release.objects)
	moment := ReleaseInfo{Time: time.Now().Add(time.Hour)}
	for _, protect := range []LiveValuePolicy{Adopting, Upgrading} {
		if err := release.try(Input{Chart: c, Environment: Environment{LiveValues: protect, Release: moment}}); err != nil {
			return release, Input{Chart: c}, err
		}
		if keys := changedKeys(secrets, release.secrets()); keys != nil {
			t.Errorf("adoption changed %s", keys)
		}
		for ref, content := range objects {
			before, after := manifest.New(content), manifest.New(release.objects[ref])
			if diff := cmp.Diff(before.Field("spec", "template"), after.Field("spec", "template")); diff != "" && !before.IsHook() {
				t.Errorf("adoption changed the pods of %s:\n%s", ref.name, diff)
			}
		}
	}
	return release, Input{Chart: c}, nil
}

func TestAdoptionKeepsWhatHelmDrew(t *testing.T) {
	withLookup := managedKeys("a", "b")
	withLookup["templates/app.yaml"] = deployment
	for name, content := range map[string]files{
		"every function":  {"templates/t.yaml": everyDraw},
		"certificates":    {"templates/t.yaml": certificates},
		"a keyless CA":    {"templates/t.yaml": keylessCA},
		"an unseen CA":    {"templates/t.yaml": `{{ $c := genSignedCert "a" nil nil 9 (genCA "ca" 9) }}` + secret("s", `pem: {{ print $c.Cert $c.Key | quote }}`)},
		"a checksum":      {"templates/db.yaml": secret("db", `a: {{ uuidv4 }}`), "templates/app.yaml": deployment + `        roll: x{{ randAlphaNum 5 }}`},
		"lookup":          withLookup,
		"a configuration": {"templates/t.yaml": secret("s", `ini: |`, `  a = {{ randAlpha 8 }}{{ randNumeric 8 }}`, `  b = "{{ randAlphaNum 9 | upper }}"`)},
		"a single letter": {"templates/t.yaml": secret("s", `conf: the quick brown fox has {{ randAlpha 1 }}{{ randAlphaNum 9 }} and {{ randNumeric 2 }} of 0123456789`)},
		"a hashed draw":   {"templates/t.yaml": `{{ $p := randAlphaNum 12 }}` + secret("s", `both: {{ print $p " " (htpasswd "u" $p) | quote }}`)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			release, in, err := adopt(t, writeChart(t, content))
			must(t, err)
			// With kept volumes, a release that is deleted and installed again needs the same passwords.
			before := release.secrets()
			clear(release.objects)
			release.apply(in)
			if changedKeys(before, release.secrets()) != nil {
				t.Errorf("a reinstall changed %s", changedKeys(before, release.secrets()))
			}
		})
	}
}

func TestAdoptionKeepsTimestampsUntilTheNextChange(t *testing.T) {
	release, in, err := adopt(t, writeChart(t, files{
		"templates/db.yaml": secret("db", `changed: {{ now | date "2006-01-02T15:04:05Z" | quote }}`), "templates/app.yaml": deployment + `        at: {{ now | quote }}`,
	}))
	must(t, err)
	in.Release.Time = time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)
	release.apply(in)
	if strings.Count(printed(t, release.out), "2040-01-01") != 2 {
		t.Errorf("got %s", printed(t, release.out))
	}
}

func TestAdoptionIsRefusedWhereAValueCannotBeKept(t *testing.T) {
	for name, line := range map[string]string{
		"a digest":                `token: {{ randAlphaNum 16 | sha256sum }}x`,
		"a hash of a lost secret": `token: {{ htpasswd "u" (randAlphaNum 16) | quote }}`,
	} {
		t.Run(name, func(t *testing.T) {
			release, in, err := adopt(t, writeChart(t, files{"templates/t.yaml": secret("s", line) + secret("kept", `a: {{ uuidv4 }}`)}))
			wantError(t, err, `Secret/s key "token"`, "--regenerate Secret/s to")
			before := release.secrets()
			in.LiveValues, in.Regenerate = Adopting, manifest.Targets{"Secret/s"}
			release.apply(in)
			if diff := cmp.Diff([]string{"s/token"}, changedKeys(before, release.secrets())); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnAdoptedChecksumMovesWithItsSecret(t *testing.T) {
	release, in, err := adopt(t, writeChart(t, files{
		"templates/db.yaml": secret("db", `a: {{ uuidv4 }}`, `b: x{{ .Values.b }}`), "templates/app.yaml": deployment,
	}))
	must(t, err)
	app := reference{"apps/v1", "Deployment", "", "app"}
	before := release.objects[app]
	in.Values = set(t, "b=changed")
	release.apply(in)
	if cmp.Equal(before, release.objects[app]) {
		t.Error("the pods would not restart")
	}
}

func TestAnAdoptedCertificateIsRenewedOnlyIfItsCAKeyIsKnown(t *testing.T) {
	t.Parallel()
	later := time.Now().Add(70 * day)
	release, in, err := adopt(t, writeChart(t, files{"templates/t.yaml": certificates}))
	must(t, err)
	ca := release.secrets()["server/ca.crt"]
	in.Now = later
	release.apply(in)
	if release.secrets()["server/ca.crt"] != ca {
		t.Error("the CA was swapped")
	}
	release.verify("server", "app.svc", later.Add(80*day))

	release, in, err = adopt(t, writeChart(t, files{"templates/t.yaml": keylessCA}))
	must(t, err)
	before := release.secrets()
	in.Now = later
	release.apply(in)
	if warnings := strings.Join(release.out.Warnings, "\n"); changedKeys(before, release.secrets()) != nil || !strings.Contains(warnings, "cannot be renewed") {
		t.Errorf("it changed, or the warnings are %q", warnings)
	}
	in.Values = set(t, "dns=new.svc")
	wantError(t, release.try(in), "CA's key was never stored", "--regenerate Secret/client --regenerate Secret/server")
	in.Regenerate = manifest.Targets{"Secret/client", "Secret/server"}
	release.apply(in)
	release.verify("server", "new.svc", later)
}

func TestCorpusRendersTheSameOnceInstalled(t *testing.T) {
	for _, c := range corpusCases(t) {
		if c.values != "" {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			chart, err := Load(t.Context(), Source{Chart: c.chart})
			must(t, err)
			release := newInstallation(t)
			in := Input{Name: "app", Chart: chart, Environment: Environment{KubeVersion: testKubeVersion, Release: ReleaseInfo{Time: time.Now()}}}
			if release.try(in) != nil {
				t.Skip("it does not render with default values")
			}
			in.Generated, in.Lookup, in.LiveValues = release.generated, release.lookup, Upgrading
			want := release.rendered()
			got, err := mustRender(t, in).Objects()
			must(t, err)
			if !reflect.DeepEqual(want, got) {
				t.Error(cmp.Diff(want, got))
			}
		})
	}
}

func TestCorpusPasswordsAreRegenerated(t *testing.T) {
	for _, c := range corpusCases(t) {
		if !slices.Contains([]string{"bitnami-redis", "bitnami-postgresql", "bitnami-rabbitmq", "bitnami-keycloak", "grafana-grafana"}, c.name) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			release, in, err := adopt(t, c.chart)
			must(t, err)
			adopted := release.secrets()
			release.apply(Input{Chart: in.Chart, Environment: Environment{Regenerate: manifest.Targets{"Secret/*"}}})
			regenerated := release.secrets()
			for key := range adopted {
				if strings.HasSuffix(key, "password") && adopted[key] != "" && regenerated[key] == adopted[key] {
					t.Errorf("%s is as it was", key)
				}
			}
			clear(release.objects)
			release.apply(in)
			if changedKeys(regenerated, release.secrets()) != nil {
				t.Errorf("a reinstall changed %s", changedKeys(regenerated, release.secrets()))
			}
		})
	}
}

func TestCorpusIsAdoptedUnchangedOrRefused(t *testing.T) {
	for _, c := range corpusCases(t) {
		if c.values != "" {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			if _, err := helmTemplate(c.chart, ""); err != nil {
				t.Skip("Helm does not render it")
			}
			if _, _, err := adopt(t, c.chart); err != nil {
				wantError(t, err, "--regenerate")
				t.Log("refused:", err)
			}
		})
	}
}
