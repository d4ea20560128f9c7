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

// Settings are the endpoint and the credentials for S3. They all come from one source, a Secret or the environment, so
// that the environment's credentials are never sent to an endpoint that a Secret names.
type Settings struct {
	origin string
	get    func(name string) string
	// caBundle returns nothing if the system's CAs are to be trusted.
	caBundle func() ([]byte, error)
	// useDefaultChain allows AWS profiles and web identity when no keys are set.
	useDefaultChain bool
}

// FromEnvironment reads the same environment variables as the AWS CLI.
func FromEnvironment() Settings {
	return Settings{origin: "the environment", get: os.Getenv, useDefaultChain: true, caBundle: func() ([]byte, error) {
		if path := os.Getenv("AWS_CA_BUNDLE"); path != "" {
			return os.ReadFile(path)
		}
		return nil, nil
	}}
}

// LoadSettings reads a Secret whose keys are named like those variables. If secretName is empty, it reads the
// environment.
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

// firstValue returns the value of the first name that is set. It trims white space, because a value that came from a
// file often ends with a newline.
func (s Settings) firstValue(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, strings.TrimSpace(s.get(name)))
	}
	return value
}
