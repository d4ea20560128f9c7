package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"helm.sh/helm/v3/pkg/helmpath"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	oras "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
	"oras.land/oras-go/v2/registry/remote/retry"
)

// Registry is a client for one repository of an OCI registry. It reuses its token until the registry rejects it.
type Registry struct{ *oras.Repository }

// OpenRegistry takes oci://host/path, perhaps with a tag or a digest. It sends no request.
func OpenRegistry(location string, access Access) (Registry, error) {
	repository, err := oras.NewRepository(strings.TrimPrefix(location, ociScheme))
	if err != nil {
		return Registry{}, errReference
	}
	address := &url.URL{Scheme: "https", Host: repository.Reference.Host()}
	repository.PlainHTTP = access.PlainHTTP
	if access.PlainHTTP {
		address.Scheme = "http"
	}
	server, err := newServer(address, access)
	if err != nil {
		return Registry{}, err
	}
	credential := storedLogin
	if access.Username != "" {
		credential = auth.StaticCredential(repository.Reference.Registry, auth.Credential{Username: access.Username, Password: access.Password})
	}
	client := server.client()
	client.Transport = retryTransport{server}
	repository.Client = &auth.Client{Client: client, Cache: auth.NewCache(), Credential: credential}
	return Registry{repository}, nil
}

// retryTransport retries requests as Helm does, since public registries limit the rate. It does not retry a HEAD
// request. Those are polls or optional checks, and many operators retrying them would overload a struggling registry.
type retryTransport struct{ once http.RoundTripper }

func (r retryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodHead {
		return r.once.RoundTrip(request)
	}
	return retry.NewTransport(r.once).RoundTrip(request)
}

func (r Registry) tags(ctx context.Context) ([]string, error) { return registry.Tags(ctx, r) }

// storedLogin returns the credentials that `helm registry login` has stored, or else those of `docker login`.
func storedLogin(ctx context.Context, host string) (auth.Credential, error) {
	options := credentials.StoreOptions{DetectDefaultNativeStore: true}
	var stores []credentials.Store
	path := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json"))
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		helm, err := credentials.NewStore(path, options)
		if err != nil {
			return auth.EmptyCredential, err
		}
		stores = append(stores, helm)
	}
	if docker, err := credentials.NewStoreFromDocker(options); err == nil {
		stores = append(stores, docker)
	}
	if len(stores) == 0 {
		return auth.EmptyCredential, nil
	}
	return credentials.Credential(credentials.NewStoreWithFallbacks(stores[0], stores[1:]...))(ctx, host)
}

// Explain rewrites an error from the registry so that it names the next step. It returns nil for nil.
func (r Registry) Explain(err error) error {
	reference := r.Reference
	status, _ := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound),
		status != nil && (status.StatusCode == http.StatusUnauthorized || status.StatusCode == http.StatusForbidden):
		denied := fmt.Errorf("%s refuses access to %s; run `helm registry login %[1]s`", reference.Registry, reference.Repository)
		return &AccessError{Err: denied, Needs: Credentials}
	case errors.Is(err, errdef.ErrNotFound), status != nil && status.StatusCode == http.StatusNotFound:
		return fmt.Errorf("the registry has no %s; check the name and the version", reference)
	}
	return describeTransportError(err)
}
