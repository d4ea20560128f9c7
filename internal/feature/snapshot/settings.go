package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
)

// Settings say where S3 is and who calls it. They all come from one place, so that the endpoint of a Secret
// never gets the credentials of the environment.
type Settings struct {
	origin string
	get    func(name string) string
	// caBundle returns no certificates where the system's are to be trusted.
	caBundle func() ([]byte, error)
	// ambient allows profiles and web identity in place of keys.
	ambient bool
}

// FromEnvironment reads the variables that AWS's own tools do.
func FromEnvironment() Settings {
	return Settings{origin: "the environment", get: os.Getenv, ambient: true, caBundle: func() ([]byte, error) {
		if path := os.Getenv("AWS_CA_BUNDLE"); path != "" {
			return os.ReadFile(path)
		}
		return nil, nil
	}}
}

// LoadSettings reads a Secret whose keys are named like those variables, or with no name the environment.
func LoadSettings(ctx context.Context, client *cluster.Client, namespace, secretName string) (Settings, error) {
	if secretName == "" {
		return FromEnvironment(), nil
	}
	secret, err := client.Typed.CoreV1().Secrets(namespace).Get(ctx, secretName, metav1.GetOptions{})
	if err != nil {
		return Settings{}, fmt.Errorf("reading the settings of S3: %w", err)
	}
	return Settings{
		origin:   "Secret/" + secretName,
		get:      func(name string) string { return string(secret.Data[name]) },
		caBundle: func() ([]byte, error) { return secret.Data["ca.crt"], nil },
	}, nil
}

// value is that of the first name which is set. One that was read from a file often ends with a newline.
func (s Settings) value(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, strings.TrimSpace(s.get(name)))
	}
	return value
}
