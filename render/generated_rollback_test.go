package render

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"
	certutil "k8s.io/client-go/util/cert"

	"github.com/topoform/topoform/manifest"
)

func (i *installation) revision() Rendered {
	return Rendered{Objects: i.rendered(), Generated: i.generated, Namespace: "default"}
}

func (i *installation) podAnnotations() string {
	spec := i.objects[reference{"apps/v1", "Deployment", "", "web"}]["spec"].(map[string]any)
	return fmt.Sprint(spec["template"].(map[string]any)["metadata"])
}

func regenerating(in Input, targets ...manifest.Target) Input {
	in.Regenerate = targets
	return in
}

func podWith(annotations string) string {
	return "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {metadata: {annotations: {" + annotations + "}}}}}\n"
}

func tlsSecret(name, cert string) string {
	return secret(name, "ca.crt: {{ $ca.Cert | quote }}", "tls.crt: {{ "+cert+".Cert | quote }}", "tls.key: {{ "+cert+".Key | quote }}")
}

func verifyTLS(t *testing.T, secrets map[string]string, name, host string) {
	t.Helper()
	if _, err := tls.X509KeyPair([]byte(secrets[name+"/tls.crt"]), []byte(secrets[name+"/tls.key"])); err != nil {
		t.Errorf("%s: %v", name, err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(secrets[name+"/ca.crt"]))
	leaf, err := certutil.ParseCertsPEM([]byte(secrets[name+"/tls.crt"]))
	must(t, err)
	if _, err := leaf[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); err != nil {
		t.Errorf("%s: %v", name, err)
	}
}

func TestRollbackKeepsTheCaseOfAnAdoptedPassword(t *testing.T) {
	dir := writeChart(t, files{"templates/t.yaml": secret("db", "p: {{ randAlphaNum 24 | lower | quote }}")})
	c, err := Load(t.Context(), Source{Chart: dir})
	must(t, err)
	r := newInstallation(t)
	r.installWithHelm(dir)
	r.apply(Input{Chart: c, Environment: Environment{LiveValues: Adopting}})
	first := r.revision()
	r.apply(regenerating(Input{Chart: c}, "Secret/db"))
	want := r.secrets()["db/p"]
	r.rollBackTo(first)
	if r.secrets()["db/p"] != want {
		t.Errorf("%q became %q", want, r.secrets()["db/p"])
	}
}

func TestRollbackReissuesALeafOfTheOldCA(t *testing.T) {
	c, r := oneTemplate(t, `{{ $ca := genCA "ca" 3650 }}{{ $s := genSignedCert "s" nil (list "s") 365 $ca }}{{ $c := genSignedCert "c" nil (list "c") 365 $ca }}`+"\n"+
		tlsSecret("server", "$s")+"{{ if .Values.client }}\n"+tlsSecret("client", "$c")+"{{ end }}"), newInstallation(t)
	r.apply(Input{Chart: c, Values: set(t, "client=true")})
	first := r.revision()
	r.apply(regenerating(Input{Chart: c}, "Secret/*"))
	r.rollBackTo(first)
	verifyTLS(t, r.secrets(), "server", "s")
	verifyTLS(t, r.secrets(), "client", "c")
}

func TestRollbackPastARenameAndANewCA(t *testing.T) {
	c, r := oneTemplate(t, `{{ $ca := genCA "ca" 3650 }}{{ $s := genSignedCert .Values.host nil (list .Values.host) 365 $ca }}`+"\n"+tlsSecret("server", "$s")), newInstallation(t)
	r.apply(Input{Chart: c, Values: set(t, "host=old")})
	first := r.revision()
	r.apply(regenerating(Input{Chart: c, Values: set(t, "host=new")}, "Secret/server"))
	r.rollBackTo(first)
	verifyTLS(t, r.secrets(), "server", "old")
}

func TestRollbackRemakesTheHashesOfARotatedPassword(t *testing.T) {
	c, r := oneTemplate(t, `{{ $p := randAlphaNum 16 }}`+"\n"+secret("db", "p: {{ quote $p }}")+
		"{{ if .Values.ingress }}\n"+secret("auth", `auth: {{ htpasswd "admin" $p | quote }}`, `sum: {{ sha256sum $p | quote }}`)+"{{ end }}"), newInstallation(t)
	r.apply(Input{Chart: c, Values: set(t, "ingress=true")})
	first := r.revision()
	r.apply(regenerating(Input{Chart: c}, "Secret/db"))
	r.rollBackTo(first)
	s := r.secrets()
	if bcrypt.CompareHashAndPassword([]byte(strings.TrimPrefix(s["auth/auth"], "admin:")), []byte(s["db/p"])) != nil {
		t.Error("htpasswd is of the password that was rotated away")
	}
	if s["auth/sum"] != fmt.Sprintf("%x", sha256.Sum256([]byte(s["db/p"]))) {
		t.Error("sha256sum is of the password that was rotated away")
	}
}

func TestRollbackWithManyHashesInOneField(t *testing.T) {
	c, r := oneTemplate(t, `{{ $all := dict }}{{ range until 40 }}{{ $p := randAlphaNum 16 }}{{ $_ := set $all (print "u" .) (sha256sum $p) }}`+"\n"+
		secret("u{{ . }}", "p: {{ quote $p }}")+"{{ end }}\n"+secret("acl", "acl: {{ toYaml $all | quote }}")), newInstallation(t)
	r.apply(Input{Chart: c})
	first := r.revision()
	r.apply(regenerating(Input{Chart: c}, "Secret/u7"))
	before := r.secrets()
	r.rollBackTo(first)
	if changedKeys(before, r.secrets()) != nil {
		t.Errorf("went back: %v", changedKeys(before, r.secrets()))
	}
}

func TestRollbackRestoresTextBetweenACertificateAndItsKey(t *testing.T) {
	c, r := oneTemplate(t, `{{ $s := genSelfSignedCert "s" nil (list "s") 90 }}`+"\n"+secret("s", "config: |",
		"  cert: |{{ $s.Cert | nindent 6 }}", "  listen: {{ .Values.port }}", "  key: |{{ $s.Key | nindent 6 }}")), newInstallation(t)
	r.apply(Input{Chart: c, Values: set(t, "port=1111")})
	first := r.revision()
	r.apply(Input{Chart: c, Values: set(t, "port=2222"), Environment: Environment{Now: time.Now().AddDate(0, 0, 70)}})
	r.rollBackTo(first)
	if !strings.Contains(r.secrets()["s/config"], "listen: 1111") {
		t.Error("the setting was not rolled back")
	}
}

func TestRollbackRestoresAUserInsideBase64(t *testing.T) {
	c, r := oneTemplate(t, `{{ $p := randAlphaNum 16 }}`+"\n"+secret("s", "p: {{ quote $p }}", `header: Basic {{ printf "%s:%s" .Values.user $p | b64enc }}`)), newInstallation(t)
	r.apply(Input{Chart: c, Values: set(t, "user=ann")})
	first := r.revision()
	r.apply(regenerating(Input{Chart: c, Values: set(t, "user=bob")}, "Secret/s"))
	r.rollBackTo(first)
	got := r.secrets()
	r.apply(Input{Chart: c, Values: set(t, "user=ann")})
	if changedKeys(got, r.secrets()) != nil {
		t.Errorf("the rollback gave %v, and the chart gives %v", got, r.secrets())
	}
}

func TestRegenerateChangesAChecksumOfAHelper(t *testing.T) {
	c, r := oneTemplate(t, `{{ define "data" }}p: {{ randAlphaNum 16 | quote }}{{ end }}`+secret("db", `{{ include "data" . }}`)+
		podWith(`checksum: "{{ include "data" . | sha256sum }}"`)), newInstallation(t)
	r.apply(Input{Chart: c})
	before := r.podAnnotations()
	r.apply(regenerating(Input{Chart: c}, "Secret/db"))
	if r.podAnnotations() == before {
		t.Error("the password changed and the pods' checksum did not")
	}
}

func TestRollbackRestoresACommitAnnotation(t *testing.T) {
	c, r := oneTemplate(t, secret("db", "p: {{ uuidv4 }}")+podWith(`commit: "{{ sha1sum .Values.v }}"`)), newInstallation(t)
	r.apply(Input{Chart: c, Values: set(t, "v=a")})
	first, want := r.revision(), r.podAnnotations()
	r.apply(regenerating(Input{Chart: c, Values: set(t, "v=b")}, "Secret/db"))
	r.rollBackTo(first)
	if r.podAnnotations() != want {
		t.Errorf("got %s, want %s", r.podAnnotations(), want)
	}
}

func TestRollbackWarnsOfWhatItCannotRemake(t *testing.T) {
	c, r := oneTemplate(t, `{{ $p := randAlphaNum 16 }}`+secret("db", "p: {{ quote $p }}")+"{{ if .Values.on }}"+secret("auth", "sum: {{ sha1sum $p | quote }}")+"{{ end }}"), newInstallation(t)
	r.apply(Input{Chart: c, Values: set(t, "on=true")})
	first := r.revision()
	r.apply(regenerating(Input{Chart: c}, "Secret/db"))
	restored, err := r.revision().RollBackTo(t.Context(), first, nil)
	if err != nil || len(restored.Warnings) != 1 || !strings.HasPrefix(restored.Warnings[0], "Secret/auth: /data/sum") {
		t.Errorf("got %q: %v", restored.Warnings, err)
	}
}

func TestRollbackOfARotationAloneRestartsNoPod(t *testing.T) {
	c, r := loadChart(t, files{
		"templates/s.yaml": secret("db", "p: {{ uuidv4 }}"),
		"templates/t.yaml": podWith(`checksum: "{{ include (print .Template.BasePath "/s.yaml") . | sha256sum }}"`),
	}), newInstallation(t)
	r.apply(Input{Chart: c})
	first, old := r.revision(), r.podAnnotations()
	r.apply(regenerating(Input{Chart: c}, "Secret/db"))
	want := r.podAnnotations()
	r.rollBackTo(first)
	if got := r.podAnnotations(); got != want || want == old {
		t.Errorf("got %s, want %s", got, want)
	}
}
