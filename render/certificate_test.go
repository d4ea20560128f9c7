package render

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/manifest"
)

const day = 24 * time.Hour

func leaf(name string) string {
	return `{{ $` + name + ` := genSignedCert "` + name + `" (list "127.0.0.1") (list (.Values.dns | default "app.svc")) 90 $ca }}` +
		secret(name, `ca.crt: {{ $ca.Cert | quote }}`, `tls.crt: {{ $`+name+`.Cert | quote }}`, `tls.key: {{ $`+name+`.Key | quote }}`)
}

var (
	// keylessCA stores its CA's certificate but not its key, as most charts do.
	keylessCA    = `{{ $ca := genCA "ca" 900 }}` + leaf("server") + leaf("client")
	certificates = keylessCA + secret("ca", `tls.key: {{ $ca.Key | quote }}`)
)

func (i *installation) verify(name, dns string, at time.Time) {
	i.Helper()
	secrets, roots := i.secrets(), x509.NewCertPool()
	pair, err := tls.X509KeyPair([]byte(secrets[name+"/tls.crt"]), []byte(secrets[name+"/tls.key"]))
	must(i, err)
	roots.AppendCertsFromPEM([]byte(secrets[name+"/ca.crt"]))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: dns, CurrentTime: at})
	must(i, err)
}

func TestCertificatesAreRenewedUnderTheSameCA(t *testing.T) {
	t.Parallel()
	start := time.Now().UTC().Truncate(time.Second)
	release, c := newInstallation(t), oneTemplate(t, certificates)
	release.apply(Input{Chart: c, Environment: Environment{Now: start}})
	if want := start.Add(60 * day); !release.out.RenewAt.Equal(want) {
		t.Errorf("RenewAt is %v, want %v", release.out.RenewAt, want)
	}
	leaves := []string{"client/tls.crt", "client/tls.key", "server/tls.crt", "server/tls.key"}
	for _, step := range []struct {
		name, dns, warning string
		age                time.Duration
		regenerate         manifest.Targets
		changed            []string
	}{
		{name: "not yet due", dns: "app.svc", age: 59 * day},
		{name: "due", dns: "app.svc", age: 60 * day, changed: leaves},
		{name: "another name", dns: "new.svc", age: 61 * day, changed: leaves},
		{name: "one leaf is named", dns: "new.svc", age: 61 * day, regenerate: manifest.Targets{"Secret/client"}, changed: leaves[:2]},
		{name: "the CA grows old", dns: "new.svc", age: 601 * day, changed: leaves, warning: "--regenerate Secret/ca"},
		{name: "the CA is named", dns: "new.svc", age: 601 * day, regenerate: manifest.Targets{"Secret/ca"},
			changed: []string{"ca/tls.key", "client/ca.crt", leaves[0], leaves[1], "server/ca.crt", leaves[2], leaves[3]}},
	} {
		before, now := release.secrets(), start.Add(step.age)
		release.apply(Input{Chart: c, Values: set(t, "dns="+step.dns), Environment: Environment{Now: now, Regenerate: step.regenerate}})
		if diff := cmp.Diff(step.changed, changedKeys(before, release.secrets())); diff != "" {
			t.Errorf("%s: changed (-want +got):\n%s", step.name, diff)
		}
		if warnings := strings.Join(release.out.Warnings, "\n"); (warnings == "") != (step.warning == "") || !strings.Contains(warnings, step.warning) {
			t.Errorf("%s: warnings are %q", step.name, warnings)
		}
		release.verify("server", step.dns, now)
		release.verify("client", "127.0.0.1", now)
	}
}

func TestASelfSignedCertificateIsRenewedWithItsKey(t *testing.T) {
	c := oneTemplate(t, `{{ $c := genSelfSignedCert "app" nil nil 3 }}`+secret("s", `crt: {{ $c.Cert | quote }}`, `key: {{ $c.Key | quote }}`))
	release := newInstallation(t)
	release.apply(Input{Chart: c})
	before := release.secrets()
	release.apply(Input{Chart: c, Environment: Environment{Now: release.out.RenewAt}})
	if diff := cmp.Diff([]string{"s/crt"}, changedKeys(before, release.secrets())); diff != "" {
		t.Error(diff)
	}
}

func TestCertificatesPassThroughTemplatesAsSprigsDo(t *testing.T) {
	for name, ca := range map[string]string{
		"rebuilt":  `{{ $made := genCA "ca" 900 }}{{ $ca := buildCustomCert (b64enc $made.Cert) (b64enc $made.Key) }}`,
		"copied":   `{{ $ca := (merge dict (deepCopy (dict "ca" (genCA "ca" 900)))).ca }}`,
		"printed":  `{{ $made := genCA "ca" 900 | toYaml | fromYaml }}{{ $ca := buildCustomCert (b64enc $made.Cert) (b64enc $made.Key) }}`,
		"with key": `{{ $ca := genPrivateKey "ecdsa" | genCAWithKey "ca" 900 }}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			release, in := newInstallation(t), Input{Chart: oneTemplate(t, ca+leaf("server"))}
			release.apply(in)
			release.verify("server", "app.svc", time.Now())
			before := release.secrets()
			release.apply(in)
			if changedKeys(before, release.secrets()) != nil {
				t.Error("a second render changed it")
			}
		})
	}
}

func TestAnUnusedCertificateIsNotMade(t *testing.T) {
	if out := mustRender(t, Input{Chart: oneTemplate(t, `{{ $ca := genCA "ca" 1 }}`)}); !out.Generated.IsZero() {
		t.Errorf("drew %d values", len(out.Generated.store))
	}
}
