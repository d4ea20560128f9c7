package generated

import (
	"crypto"
	cryptorand "crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/topoform/topoform/render/internal/engine"
)

// keyPair has the fields of Sprig's certificate.
type keyPair struct{ Cert, Key string }

// Certificate reads like Sprig's in a template, but is not made until it is used. Many charts call genCA
// before they check whether TLS is on, and a key takes longer than all the rest of their render.
type Certificate func() (keyPair, error)

// Cert returns the certificate in PEM.
func (c Certificate) Cert() (string, error) {
	made, err := c()
	return made.Cert, err
}

// Key returns the private key in PEM.
func (c Certificate) Key() (string, error) {
	made, err := c()
	return made.Key, err
}

// MarshalJSON serves toYaml and toJson.
func (c Certificate) MarshalJSON() ([]byte, error) {
	made, err := c()
	if err != nil {
		return nil, err
	}
	return json.Marshal(made)
}

func (c Certificate) String() string {
	made, _ := c()
	return fmt.Sprint(made)
}

// request is a certificate that a template asks for.
type request struct {
	name     string
	ips, dns []any
	days     int
	isCA     bool
	// key is set if the template brings its own.
	key *string
	// issuer is nil for a certificate that signs itself.
	issuer Certificate
}

// genCA draws a CA. It stays whatever its arguments become, since servers do not reload theirs.
func (f functions) genCA(site engine.Site, name string, days int) (Certificate, error) {
	return f.certificate(site, "genCA", request{name: name, days: days, isCA: true})
}

// genCAWithKey draws a CA, which stays for as long as key does.
func (f functions) genCAWithKey(site engine.Site, name string, days int, key string) (Certificate, error) {
	return f.certificate(site, "genCAWithKey", request{name: name, days: days, isCA: true, key: &key})
}

// genSelfSignedCert draws a certificate, which is renewed with the same key.
func (f functions) genSelfSignedCert(site engine.Site, name string, ips, dns []any, days int) (Certificate, error) {
	return f.certificate(site, "genSelfSignedCert", request{name: name, ips: ips, dns: dns, days: days})
}

// genSelfSignedCertWithKey is genSelfSignedCert for a given key.
func (f functions) genSelfSignedCertWithKey(site engine.Site, name string, ips, dns []any, days int, key string) (Certificate, error) {
	return f.certificate(site, "genSelfSignedCertWithKey", request{name: name, ips: ips, dns: dns, days: days, key: &key})
}

// genSignedCert draws a certificate, which is made anew when it is due or its names or its CA change.
func (f functions) genSignedCert(site engine.Site, name string, ips, dns []any, days int, ca any) (Certificate, error) {
	return f.signed(site, "genSignedCert", request{name: name, ips: ips, dns: dns, days: days}, ca)
}

// genSignedCertWithKey is genSignedCert for a given key.
func (f functions) genSignedCertWithKey(site engine.Site, name string, ips, dns []any, days int, ca any, key string) (Certificate, error) {
	return f.signed(site, "genSignedCertWithKey", request{name: name, ips: ips, dns: dns, days: days, key: &key}, ca)
}

// signed takes a CA of ours, or one from Sprig's buildCustomCert, whose type has no name here.
func (f functions) signed(site engine.Site, function string, r request, ca any) (Certificate, error) {
	r.issuer, _ = ca.(Certificate)
	if value, wanted := reflect.ValueOf(ca), reflect.TypeFor[keyPair](); value.IsValid() && value.CanConvert(wanted) {
		r.issuer = func() (keyPair, error) { return value.Convert(wanted).Interface().(keyPair), nil }
	}
	if r.issuer == nil {
		return nil, errors.New("the CA must come from genCA or buildCustomCert")
	}
	return f.certificate(site, function, r)
}

// template returns the certificate as Sprig would fill it in.
func (r request) template(now time.Time) (*x509.Certificate, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: r.name},
		NotBefore:             now,
		NotAfter:              now.Add(time.Duration(r.days) * 24 * time.Hour),
		KeyUsage:              x509.KeyUsageKeyEncipherment | x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
		IsCA:                  r.isCA,
	}
	if r.isCA {
		template.KeyUsage |= x509.KeyUsageCertSign
	}
	for _, ip := range r.ips {
		text, _ := ip.(string)
		parsed := net.ParseIP(text)
		if parsed == nil {
			return nil, fmt.Errorf("%v is not an IP address", ip)
		}
		template.IPAddresses = append(template.IPAddresses, parsed)
	}
	for _, name := range r.dns {
		text, isText := name.(string)
		if !isText {
			return nil, fmt.Errorf("the DNS name %v is not text", name)
		}
		template.DNSNames = append(template.DNSNames, text)
	}
	return template, nil
}

// issue signs template for key.
func (g *Generator) issue(template *x509.Certificate, key crypto.Signer, issuer *keyPair, chance *rand.ChaCha8) (string, error) {
	parent, signer := template, key
	if issuer != nil {
		var err error
		if parent = parseCertificate(issuer.Cert); parent == nil {
			return "", errors.New("the CA's certificate is not PEM")
		}
		if signer, err = parseKey(issuer.Key); err != nil {
			return "", err
		}
	}
	serial := make([]byte, 16)
	_, _ = chance.Read(serial) // It never fails.
	template.SerialNumber = new(big.Int).SetBytes(serial)
	var entropy io.Reader // With none, even an ECDSA signature is repeatable.
	if g.seed == "" {
		entropy = cryptorand.Reader
	}
	der, err := x509.CreateCertificate(entropy, template, parent, key.Public(), signer)
	return string(pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})), err
}

func parseCertificate(text string) *x509.Certificate {
	certificates, err := certutil.ParseCertsPEM([]byte(text))
	if err != nil {
		return nil
	}
	return certificates[0]
}

// names lists whom a certificate is for, in an order of its own.
func names(certificate *x509.Certificate) []string {
	names := append([]string{"CN=" + certificate.Subject.CommonName}, certificate.DNSNames...)
	for _, ip := range certificate.IPAddresses {
		names = append(names, "IP="+ip.String())
	}
	slices.Sort(names)
	return names
}
