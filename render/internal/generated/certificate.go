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

// Certificate behaves like Sprig's certificate in a template, but is generated only when it is first used. Many charts
// call genCA before they check whether TLS is on, and an RSA key takes longer than all the rest of their render.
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

// certificateRequest is a certificate that a template asks for.
type certificateRequest struct {
	name     string
	ips, dns []any
	days     int
	isCA     bool
	// key is set if the template supplies the private key.
	key *string
	// issuer is nil for a self-signed certificate.
	issuer Certificate
}

// genCA generates a CA. It is kept even if its arguments change, since running servers do not reload their CA.
func (f functions) genCA(site engine.Site, name string, days int) (Certificate, error) {
	return f.generateCertificate(site, "genCA", certificateRequest{name: name, days: days, isCA: true})
}

// genCAWithKey generates a CA, which is kept for as long as key is unchanged.
func (f functions) genCAWithKey(site engine.Site, name string, days int, key string) (Certificate, error) {
	return f.generateCertificate(site, "genCAWithKey", certificateRequest{name: name, days: days, isCA: true, key: &key})
}

// genSelfSignedCert generates a certificate, which is renewed with the same key.
func (f functions) genSelfSignedCert(site engine.Site, name string, ips, dns []any, days int) (Certificate, error) {
	return f.generateCertificate(site, "genSelfSignedCert", certificateRequest{name: name, ips: ips, dns: dns, days: days})
}

// genSelfSignedCertWithKey is genSelfSignedCert for a given key.
func (f functions) genSelfSignedCertWithKey(site engine.Site, name string, ips, dns []any, days int, key string) (Certificate, error) {
	return f.generateCertificate(site, "genSelfSignedCertWithKey", certificateRequest{name: name, ips: ips, dns: dns, days: days, key: &key})
}

// genSignedCert generates a certificate, which is issued again when it is due, or its names or its CA change.
func (f functions) genSignedCert(site engine.Site, name string, ips, dns []any, days int, ca any) (Certificate, error) {
	return f.generateSigned(site, "genSignedCert", certificateRequest{name: name, ips: ips, dns: dns, days: days}, ca)
}

// genSignedCertWithKey is genSignedCert for a given key.
func (f functions) genSignedCertWithKey(site engine.Site, name string, ips, dns []any, days int, ca any, key string) (Certificate, error) {
	return f.generateSigned(site, "genSignedCertWithKey", certificateRequest{name: name, ips: ips, dns: dns, days: days, key: &key}, ca)
}

// generateSigned accepts a CA from genCA, or from Sprig's buildCustomCert. The latter's type is unexported, so it is
// converted by reflection.
func (f functions) generateSigned(site engine.Site, function string, r certificateRequest, ca any) (Certificate, error) {
	r.issuer, _ = ca.(Certificate)
	if value, wanted := reflect.ValueOf(ca), reflect.TypeFor[keyPair](); value.IsValid() && value.CanConvert(wanted) {
		r.issuer = func() (keyPair, error) { return value.Convert(wanted).Interface().(keyPair), nil }
	}
	if r.issuer == nil {
		return nil, errors.New("the CA must come from genCA or buildCustomCert")
	}
	return f.generateCertificate(site, function, r)
}

// template returns the certificate as Sprig would fill it in.
func (r certificateRequest) template(now time.Time) (*x509.Certificate, error) {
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

// sign returns the certificate for key in PEM. It is self-signed if issuer is nil.
func (g *Generator) sign(template *x509.Certificate, key crypto.Signer, issuer *keyPair, rng *rand.ChaCha8) (string, error) {
	parent, signer := template, key
	if issuer != nil {
		parent = parseCertificate(issuer.Cert)
		if parent == nil {
			return "", errors.New("the CA's certificate is not PEM")
		}
		var err error
		signer, err = parseKey(issuer.Key)
		if err != nil {
			return "", err
		}
	}
	serial := make([]byte, 16)
	_, _ = rng.Read(serial) // It never fails.
	template.SerialNumber = new(big.Int).SetBytes(serial)
	var entropy io.Reader // Without entropy, even an ECDSA signature is repeatable.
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

// subjectNames returns a certificate's common name, DNS names and IP addresses, sorted for comparison.
func subjectNames(certificate *x509.Certificate) []string {
	names := append([]string{"CN=" + certificate.Subject.CommonName}, certificate.DNSNames...)
	for _, ip := range certificate.IPAddresses {
		names = append(names, "IP="+ip.String())
	}
	slices.Sort(names)
	return names
}
