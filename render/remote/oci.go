package remote

import (
	"cmp"
	"context"
	_ "crypto/sha256" // go-digest finds its hash through the registry that this fills.
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"helm.sh/helm/v3/pkg/helmpath"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	oras "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

const ociScheme = "oci://"

// fetchOCI takes oci://host/path, perhaps with :tag or @digest. A digest decides alone.
func fetchOCI(ctx context.Context, location, version string, access Access) (archive Archive, err error) {
	// A tag cannot hold the + of a version's build metadata, so Helm pushes it as _.
	repository, err := openRepository(strings.ReplaceAll(strings.TrimPrefix(location, ociScheme), "+", "_"), access)
	if err != nil {
		return archive, err
	}
	reference := &repository.Reference
	isPinned := reference.ValidateReferenceAsDigest() == nil
	if tagged := strings.ReplaceAll(reference.Reference, "_", "+"); tagged != "" && !isPinned && version != "" {
		if _, err := choose([]string{tagged}, version); err != nil {
			return archive, fmt.Errorf("its tag %s is not version %s; give only one of them", tagged, version)
		}
	} else if tagged == "" {
		if reference.Reference, err = chooseTag(ctx, repository, version); err != nil {
			return archive, explainOCI(err, *reference)
		}
	}

	layer := recall[ocispec.Descriptor](reference.String())
	if !isPinned || layer.Digest == "" {
		switch current, err := chartLayer(ctx, repository); {
		case err == nil:
			layer = current
			remember(reference.String(), layer)
		case isOutage(err) && layer.Digest != "" && IsExact(cmp.Or(version, reference.Reference)):
			archive.Warning = outageWarning(reference.Repository, reference.Reference, explain(err))
		default:
			return archive, explainOCI(err, *reference)
		}
	}
	archive.Data, err = cachedArchive(layer.Digest, func() ([]byte, error) { return content.FetchAll(ctx, repository.Blobs(), layer) })
	return archive, explainOCI(err, *reference)
}

func openRepository(name string, access Access) (*oras.Repository, error) {
	repository, err := oras.NewRepository(name)
	if err != nil {
		return nil, errors.New("write it as oci://host/path, with :version or @sha256:… if you like")
	}
	address := &url.URL{Scheme: "https", Host: repository.Reference.Host()}
	if repository.PlainHTTP = access.PlainHTTP; access.PlainHTTP {
		address.Scheme = "http"
	}
	server, err := newServer(address, access)
	if err != nil {
		return nil, err
	}
	credential := storedLogin
	if access.Username != "" {
		credential = auth.StaticCredential(repository.Reference.Registry, auth.Credential{Username: access.Username, Password: access.Password})
	}
	repository.Client = &auth.Client{Client: server.client(), Cache: auth.NewCache(), Credential: credential}
	return repository, nil
}

// storedLogin looks where `helm registry login` and then `docker login` keep theirs.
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

func chooseTag(ctx context.Context, repository *oras.Repository, version string) (string, error) {
	if IsExact(version) {
		return strings.ReplaceAll(version, "+", "_"), nil
	}
	tags, err := registry.Tags(ctx, repository)
	if err != nil {
		return "", err
	}
	var versions []string
	for _, tag := range tags {
		if tagged := strings.ReplaceAll(tag, "_", "+"); IsExact(tagged) || tagged == version {
			versions = append(versions, tagged)
		}
	}
	chosen, err := choose(versions, version)
	if err != nil {
		return "", err
	}
	return strings.ReplaceAll(versions[chosen], "+", "_"), nil
}

func chartLayer(ctx context.Context, repository *oras.Repository) (ocispec.Descriptor, error) {
	const maxManifest = 4 << 20
	descriptor, body, err := repository.FetchReference(ctx, repository.Reference.Reference)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	defer body.Close()
	var manifest ocispec.Manifest
	if descriptor.Size <= maxManifest {
		data, err := content.ReadAll(body, descriptor)
		if err = cmp.Or(err, json.Unmarshal(data, &manifest)); err != nil {
			return ocispec.Descriptor{}, err
		}
	}
	for _, layer := range manifest.Layers {
		isChart := layer.MediaType == "application/vnd.cncf.helm.chart.content.v1.tar+gzip" || layer.MediaType == "application/tar+gzip"
		if isChart && layer.Size > maxDownload {
			return layer, fmt.Errorf("it is larger than the limit of %d MiB", maxDownload>>20)
		} else if isChart && layer.Digest.Algorithm() == digest.SHA256 {
			return layer, nil
		}
	}
	return ocispec.Descriptor{}, errors.New("what is stored there is not a Helm chart")
}

func explainOCI(err error, reference registry.Reference) error {
	status, _ := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound),
		status != nil && (status.StatusCode == http.StatusUnauthorized || status.StatusCode == http.StatusForbidden):
		return fmt.Errorf("%s refuses access to %s; run `helm registry login %[1]s`, or give --username and --password", reference.Registry, reference.Repository)
	case errors.Is(err, errdef.ErrNotFound), status != nil && status.StatusCode == http.StatusNotFound:
		return fmt.Errorf("the registry has no %s; check the name and the version", reference)
	}
	return explain(err)
}
