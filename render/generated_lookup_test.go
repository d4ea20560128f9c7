package render

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/topoform/topoform/manifest"
)

func (i *installation) rollBackLookingUp(earlier Rendered) {
	restored, err := i.revision().RollBackTo(i.Context(), earlier, i.lookup)
	must(i, err)
	i.store(restored.Objects)
	i.generated = restored.Generated
}

func (i *installation) editByHand(name, key, value string) {
	ref := reference{"v1", "Secret", "", name}
	o := manifest.New(i.objects[ref]).Clone()
	o.Object["stringData"] = map[string]any{key: value}
	i.objects[ref] = o.AsStored().Object
}

const lookedUpTLS = `{{ $ca := genCA "ca" 365 }}{{ $s := genSignedCert "s" nil (list "s") 365 $ca }}
{{ $live := (lookup "v1" "Secret" "default" "server").data | default dict }}
apiVersion: v1
kind: Secret
metadata: {name: server}
data:
  ca.crt: {{ get $live "ca.crt" | default (b64enc $ca.Cert) }}
  tls.crt: {{ get $live "tls.crt" | default (b64enc $s.Cert) }}
  tls.key: {{ get $live "tls.key" | default (b64enc $s.Key) }}
`

func TestACertificateUnderLookupIsRenewedOrWarnedOf(t *testing.T) {
	c, r := oneTemplate(t, lookedUpTLS), newInstallation(t)
	r.apply(Input{Chart: c})
	before := r.secrets()
	r.apply(Input{Chart: c, Environment: Environment{Now: time.Now().AddDate(0, 0, 360)}})
	if changedKeys(before, r.secrets()) == nil && len(r.out.Warnings) == 0 {
		t.Errorf("five days before the CA and its leaf expire: no renewal, no warning, RenewAt %v", r.out.RenewAt)
	}
}

func TestRollbackKeepsACertificateReplacedByHand(t *testing.T) {
	c, r, other := oneTemplate(t, lookedUpTLS), newInstallation(t), newInstallation(t)
	other.apply(Input{Chart: oneTemplate(t, `{{ $ca := genCA "corp" 365 }}{{ $s := genSignedCert "s.corp" nil (list "s") 365 $ca }}`+"\n"+tlsSecret("server", "$s"))})
	r.apply(Input{Chart: c})
	first := r.revision()
	r.apply(Input{Chart: c})
	for _, key := range []string{"ca.crt", "tls.crt", "tls.key"} {
		r.editByHand("server", key, other.secrets()["server/"+key])
	}
	r.rollBackLookingUp(first)
	if keys := changedKeys(other.secrets(), r.secrets()); keys != nil {
		t.Errorf("went back: %v", keys)
	}
	verifyTLS(t, r.secrets(), "server", "s")
}

func TestRollbackKeepsCopiesOfATransformedPasswordChangedByHand(t *testing.T) {
	c, r := oneTemplate(t, `{{ $p := randAlphaNum 32 | sha256sum | trunc 20 }}{{ with lookup "v1" "Secret" "default" "db" }}{{ $p = b64dec .data.p }}{{ end }}`+"\n"+
		secret("db", "p: {{ quote $p }}")+secret("app", `url: "db://u:{{ $p }}@host"`)), newInstallation(t)
	r.apply(Input{Chart: c})
	first := r.revision()
	r.editByHand("db", "p", "chosen-by-hand")
	r.apply(Input{Chart: c})
	before := r.secrets()
	r.rollBackLookingUp(first)
	if changedKeys(before, r.secrets()) != nil {
		t.Errorf("%v became %v", before, r.secrets())
	}
}

func TestRegenerateReachesACopyUnderItsOwnLookup(t *testing.T) {
	keep := func(name string) string {
		return secret(name, `p: {{ dig "data" "p" (b64enc $p) (lookup "v1" "Secret" "default" "`+name+`" | default dict) | b64dec | quote }}`)
	}
	c, r := oneTemplate(t, `{{ $p := randAlphaNum 16 }}`+"\n"+keep("db")+keep("app")), newInstallation(t)
	r.apply(Input{Chart: c})
	r.apply(regenerating(Input{Chart: c}, "Secret/db"))
	s := r.secrets()
	if s["db/p"] != s["app/p"] {
		t.Errorf("they differ: %v, warnings %q", s, r.out.Warnings)
	}
	r.apply(Input{Chart: c})
	delete(r.objects, reference{"v1", "Secret", "", "db"})
	r.apply(Input{Chart: c})
	if r.secrets()["db/p"] != s["db/p"] {
		t.Errorf("the lost Secret came back as %v, not %v", r.secrets(), s)
	}
}

func TestTheRecordSettles(t *testing.T) {
	const live = `(lookup "v1" "Secret" "default" "db" | default dict)`
	for name, text := range map[string]string{
		"tls":     lookedUpTLS,
		"default": secret("db", `p: {{ dig "data" "p" (randAlphaNum 16 | b64enc) `+live+` | b64dec | quote }}`),
		"hash":    `{{ $p := dig "data" "p" (randAlphaNum 16 | b64enc) ` + live + ` | b64dec }}` + "\n" + secret("db", `p: {{ quote $p }}`, `h: {{ htpasswd "a" $p | quote }}`),
		"helper twice": `{{ define "p" }}{{ dig "data" "p" (randAlphaNum 16 | b64enc) ` + live + ` | b64dec }}{{ end }}` +
			secret("db", `p: {{ include "p" . | quote }}`) + secret("app", `url: "db://{{ include "p" . }}@h"`),
		"helper in a checksum": `{{ define "p" }}{{ with ` + live + ` }}{{ b64dec .data.p }}{{ else }}{{ randAlphaNum 16 }}{{ end }}{{ end }}` +
			secret("db", `p: {{ include "p" . | quote }}`) + podWith(`checksum: "{{ include "p" . | sha256sum }}"`),
		"own rand beside lookup": `{{ $p := dig "data" "p" (randAlphaNum 16 | b64enc) ` + live + ` | b64dec }}` + "\n" + secret("db", `p: {{ quote $p }}`, `u: "{{ $p }}:{{ uuidv4 }}"`),
	} {
		t.Run(name, func(t *testing.T) {
			c, r := oneTemplate(t, text), newInstallation(t)
			r.apply(Input{Chart: c})
			for n := 2; n < 5; n++ {
				record, objects := r.generated, fmt.Sprint(r.objects)
				r.apply(Input{Chart: c})
				if fmt.Sprint(r.objects) != objects {
					t.Errorf("apply %d changes objects", n)
				}
				if !record.Equal(r.generated) {
					a, _ := json.Marshal(record)
					b, _ := json.Marshal(r.generated)
					t.Errorf("apply %d changes the record: \n%s\n%s", n, a, b)
				}
			}
		})
	}
}
