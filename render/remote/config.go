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
	// PassCredentials allows sending the credentials to every host that the repository's index points to.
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

// serverFor returns a client for a URL, @name or alias:name. Settings that access lacks come from the URL, and then
// from what Helm has stored for that repository.
func serverFor(location string, access Access) (*server, error) {
	stored, err := findRepository(location)
	if err != nil {
		return nil, err
	}
	if !IsURL(location) {
		location = stored.URL
	}
	address, err := parseServerURL(location)
	if err != nil {
		return nil, err
	}
	if address.User != nil {
		stored.Username = address.User.Username()
		stored.Password, _ = address.User.Password()
		address.User = nil
	}
	access = access.withDefaults(stored)
	s, err := newServer(address, access)
	if err != nil {
		return nil, err
	}
	s.username, s.password = access.Username, access.Password
	s.passCredentials = stored.PassCredentials
	return s, nil
}

// findRepository returns Helm's entry for a name. For a URL, it returns the entry with the longest URL that is a prefix
// of it, or the zero value.
func findRepository(location string) (repository, error) {
	repositories, err := readRepositories()
	if err != nil {
		return repository{}, err
	}
	var found repository
	if IsURL(location) {
		for _, r := range repositories {
			// The slashes stop https://host.evil from matching https://host.
			if strings.HasPrefix(location+"/", strings.TrimSuffix(r.URL, "/")+"/") && len(r.URL) > len(found.URL) {
				found = r
			}
		}
		return found, nil
	}

	name := strings.TrimPrefix(strings.TrimPrefix(location, "@"), "alias:")
	for _, r := range repositories {
		if r.Name == name {
			found = r
		}
	}
	if found.URL == "" {
		err := fmt.Errorf("%w as %q; add it with `helm repo add`", ErrNoRepository, Redacted(name))
		return repository{}, &AccessError{Err: err, Needs: RepoURL}
	}
	return found, nil
}

// parseServerURL returns errors that do not quote the URL's password.
func parseServerURL(location string) (*url.URL, error) {
	address, err := url.Parse(location)
	hasPassword := mask.URLs(location) != location
	switch {
	case hasPassword && (err != nil || address.User == nil):
		return nil, fmt.Errorf("the URL of %s is not valid; in its password write / as %%2F, ? as %%3F, # as %%23 and %% as %%25", Redacted(location))
	case err != nil:
		return nil, fmt.Errorf("%s is not a valid URL", Redacted(location))
	}
	address.Path = cmp.Or(address.Path, "/")
	return address, nil
}

func (a Access) withDefaults(stored repository) Access {
	if a.Username == "" {
		a.Username, a.Password = stored.Username, stored.Password
	}
	if a.CertFile == "" {
		a.CertFile, a.KeyFile = stored.CertFile, stored.KeyFile
	}
	a.CAFile = cmp.Or(a.CAFile, stored.CAFile)
	a.InsecureSkipTLSVerify = a.InsecureSkipTLSVerify || stored.Insecure
	return a
}
