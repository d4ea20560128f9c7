package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"helm.sh/helm/v3/pkg/helmpath"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/kube/mask"
)

// repository is an entry that `helm repo add` made.
type repository struct {
	Name     string `json:"name"`
	URL      string `json:"url"`
	Username string `json:"username"`
	Password string `json:"password"`
	CAFile   string `json:"caFile"`
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
	Insecure bool   `json:"insecure_skip_tls_verify"`
	// PassCredentials is the user's word that they are for every host that the repository points to.
	PassCredentials bool `json:"pass_credentials_all"`
}

func readRepositories() ([]repository, error) {
	path := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	data, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var file struct {
		Repositories []repository `json:"repositories"`
	}
	if yaml.Unmarshal(data, &file) != nil {
		// The parser's error could quote a password.
		return nil, fmt.Errorf("%s is not a valid repositories file; check it with `helm repo list`", path)
	}
	return file.Repositories, nil
}

// Repositories returns the URLs of Helm's repositories by name.
func Repositories() (map[string]string, error) {
	repositories, err := readRepositories()
	urls := map[string]string{}
	for _, r := range repositories {
		urls[r.Name] = Redacted(r.URL)
	}
	return urls, err
}

// serverFor takes a URL, @name or alias:name. What Helm has stored for that repository fills in access.
func serverFor(location string, access Access) (*server, error) {
	repositories, err := readRepositories()
	if err != nil {
		return nil, err
	}
	name := strings.TrimPrefix(strings.TrimPrefix(location, "@"), "alias:")
	var stored repository
	for _, r := range repositories {
		// The slashes keep https://host.evil from passing for https://host.
		isBelow := strings.HasPrefix(location+"/", strings.TrimSuffix(r.URL, "/")+"/") && len(r.URL) > len(stored.URL)
		if IsURL(location) && isBelow || !IsURL(location) && r.Name == name {
			stored = r
		}
	}
	if !IsURL(location) {
		if location = stored.URL; location == "" {
			err := fmt.Errorf("%w as %q; add it with `helm repo add`", ErrNoRepository, Redacted(name))
			return nil, &AccessError{Err: err, Needs: RepoURL}
		}
	}

	address, err := url.Parse(location)
	if hasPassword := mask.URLs(location) != location; hasPassword && (err != nil || address.User == nil) {
		return nil, fmt.Errorf("the URL of %s is not valid; in its password write / as %%2F, ? as %%3F, # as %%23 and %% as %%25", Redacted(location))
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a valid URL", Redacted(location))
	}
	address.Path = cmp.Or(address.Path, "/")
	if address.User != nil {
		stored.Username = address.User.Username()
		stored.Password, _ = address.User.Password()
		address.User = nil
	}
	if access.Username == "" {
		access.Username, access.Password = stored.Username, stored.Password
	}
	if access.CertFile == "" {
		access.CertFile, access.KeyFile = stored.CertFile, stored.KeyFile
	}
	access.CAFile = cmp.Or(access.CAFile, stored.CAFile)
	access.InsecureSkipTLSVerify = access.InsecureSkipTLSVerify || stored.Insecure
	s, err := newServer(address, access)
	if err != nil {
		return nil, err
	}
	s.username, s.password, s.passCredentials = access.Username, access.Password, stored.PassCredentials
	return s, nil
}
