package topology

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// TLSProfile holds the TLS settings that an OpenShift cluster requires of every server that runs on it.
type TLSProfile struct {
	// MinVersion is spelt as Kubernetes' own flags take it, such as VersionTLS12.
	MinVersion string `json:"minVersion"`
	// Ciphers have their IANA names. Those that Go does not implement are left out, as OpenShift's own operators do.
	Ciphers []string `json:"ciphers"`
}

// cipher pairs the OpenSSL name that APIServer/cluster uses with the IANA name that servers written in Go expect.
type cipher struct{ openSSL, iana string }

// The named profiles are Mozilla's. Each has the ciphers of the one before it, and more.
var (
	modernCiphers = []cipher{
		{"TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256"},
		{"TLS_AES_256_GCM_SHA384", "TLS_AES_256_GCM_SHA384"},
		{"TLS_CHACHA20_POLY1305_SHA256", "TLS_CHACHA20_POLY1305_SHA256"},
	}
	intermediateCiphers = []cipher{
		{"ECDHE-ECDSA-AES128-GCM-SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"},
		{"ECDHE-RSA-AES128-GCM-SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"},
		{"ECDHE-ECDSA-AES256-GCM-SHA384", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"},
		{"ECDHE-RSA-AES256-GCM-SHA384", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"},
		{"ECDHE-ECDSA-CHACHA20-POLY1305", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"},
		{"ECDHE-RSA-CHACHA20-POLY1305", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"},
	}
	oldCiphers = []cipher{
		{"ECDHE-ECDSA-AES128-SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256"},
		{"ECDHE-RSA-AES128-SHA256", "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256"},
		{"ECDHE-ECDSA-AES128-SHA", "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA"},
		{"ECDHE-RSA-AES128-SHA", "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA"},
		{"ECDHE-ECDSA-AES256-SHA", "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA"},
		{"ECDHE-RSA-AES256-SHA", "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA"},
		{"AES128-GCM-SHA256", "TLS_RSA_WITH_AES_128_GCM_SHA256"},
		{"AES256-GCM-SHA384", "TLS_RSA_WITH_AES_256_GCM_SHA384"},
		{"AES128-SHA256", "TLS_RSA_WITH_AES_128_CBC_SHA256"},
		{"AES128-SHA", "TLS_RSA_WITH_AES_128_CBC_SHA"},
		{"AES256-SHA", "TLS_RSA_WITH_AES_256_CBC_SHA"},
		{"DES-CBC3-SHA", "TLS_RSA_WITH_3DES_EDE_CBC_SHA"},
	}
)

func newTLSProfile(minVersion string, ciphers ...[]cipher) *TLSProfile {
	profile := &TLSProfile{MinVersion: minVersion, Ciphers: []string{}}
	for _, c := range slices.Concat(ciphers...) {
		profile.Ciphers = append(profile.Ciphers, c.iana)
	}
	return profile
}

// tlsSecurityProfile is spec.tlsSecurityProfile of APIServer/cluster.
type tlsSecurityProfile struct {
	Type   string `json:"type"`
	Custom *struct {
		MinVersion string   `json:"minTLSVersion"`
		Ciphers    []string `json:"ciphers"`
	} `json:"custom"`
}

// readTLSProfile returns nil if the profile cannot be read. A template that uses the profile then fails, whereas an
// empty profile would silently weaken a server.
func (c openShiftConfig) readTLSProfile(ctx context.Context) (*TLSProfile, error) {
	var apiServer struct {
		Spec struct {
			Profile tlsSecurityProfile `json:"tlsSecurityProfile"`
		} `json:"spec"`
	}
	found, err := c.get(ctx, "APIServer", &apiServer)
	if apierrors.IsForbidden(err) {
		return nil, nil
	} else if !found {
		return nil, err
	}
	return apiServer.Spec.Profile.resolve()
}

func (p tlsSecurityProfile) resolve() (*TLSProfile, error) {
	switch name := cmp.Or(p.Type, "Intermediate"); {
	case name == "Modern":
		return newTLSProfile("VersionTLS13", modernCiphers), nil
	case name == "Intermediate", name == "Custom" && p.Custom == nil:
		return newTLSProfile("VersionTLS12", modernCiphers, intermediateCiphers), nil
	case name == "Old":
		return newTLSProfile("VersionTLS10", modernCiphers, intermediateCiphers, oldCiphers), nil
	case name != "Custom":
		return nil, fmt.Errorf("spec.tlsSecurityProfile of APIServer/cluster has the unknown type %q: upgrade topoform, or %s", name, pinAdvice)
	}
	known := slices.Concat(modernCiphers, intermediateCiphers, oldCiphers)
	var chosen []cipher
	for _, name := range p.Custom.Ciphers {
		if i := slices.IndexFunc(known, func(c cipher) bool { return name == c.openSSL || name == c.iana }); i >= 0 {
			chosen = append(chosen, known[i])
		}
	}
	return newTLSProfile(p.Custom.MinVersion, chosen), nil
}
