package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The SDK falls back on AWS's hosts, so no name may be looked up.
func TestMain(m *testing.M) {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("a test has looked up a host")
	}}
	m.Run()
}

// withoutKeys leaves the environment no credentials, no profile, and no server but this one.
func withoutKeys(t *testing.T, url string) (write func(variable, content string)) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_ENDPOINT_URL", url)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
	dir := t.TempDir()
	write = func(variable, content string) {
		t.Setenv(variable, filepath.Join(dir, variable))
		must(0, os.WriteFile(os.Getenv(variable), []byte(content), 0o600))(t)
	}
	write("AWS_CONFIG_FILE", "")
	write("AWS_SHARED_CREDENTIALS_FILE", "")
	return write
}

func TestCredentialsOfTheUsualEnvironment(t *testing.T) {
	signatures := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		switch {
		case request.FormValue("WebIdentityToken") == "token":
			fmt.Fprint(response, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
				<AccessKeyId>of-the-role</AccessKeyId><SecretAccessKey>a</SecretAccessKey><SessionToken>b</SessionToken>
				<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		case request.URL.Path == "/bucket":
			signatures <- request.Header.Get("Authorization")
			fmt.Fprint(response, "<ListBucketResult/>")
		default:
			t.Errorf("%s was asked for", request.URL)
		}
	}))
	defer server.Close()
	signsWith := func(t *testing.T, key, region string) {
		must(List(t.Context(), must(Open("s3://bucket", FromEnvironment()))(t), "db", "etcd"))(t)
		if got := <-signatures; !strings.Contains(got, "Credential="+key+"/") || !strings.Contains(got, "/"+region+"/") {
			t.Errorf("want %s and %s in %s", key, region, got)
		}
	}
	const profiles = "[default]\naws_access_key_id=of-the-default\naws_secret_access_key=a\n[backup]\naws_access_key_id=of-the-profile\naws_secret_access_key=b\n"

	t.Run("profile", func(t *testing.T) {
		write := withoutKeys(t, server.URL)
		write("AWS_SHARED_CREDENTIALS_FILE", profiles)
		signsWith(t, "of-the-default", defaultRegion)
		write("AWS_CONFIG_FILE", "[profile backup]\nregion=eu-west-1\nendpoint_url="+server.URL+"\n")
		t.Setenv("AWS_PROFILE", "backup")
		signsWith(t, "of-the-profile", "eu-west-1")

		t.Setenv("AWS_ENDPOINT_URL", "")
		if endpoint := must(FromEnvironment().newS3Client())(t).Options().BaseEndpoint; endpoint == nil || *endpoint != server.URL {
			t.Error("the profile's credentials would go to another server than the profile's")
		}
		t.Setenv("AWS_PROFILE", "misspelt")
		_, err := Open("s3://bucket", FromEnvironment())
		wantError(t, err, "misspelt")
	})
	t.Run("web identity", func(t *testing.T) {
		withoutKeys(t, server.URL)("AWS_WEB_IDENTITY_TOKEN_FILE", "token")
		t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/backup")
		_, err := Open("s3://bucket", FromEnvironment())
		wantError(t, err, "needs AWS_ENDPOINT_URL_STS")
		t.Setenv("AWS_ENDPOINT_URL_STS", server.URL)
		signsWith(t, "of-the-role", defaultRegion)
	})
	t.Run("none", func(t *testing.T) {
		withoutKeys(t, server.URL)
		_, err := Open("s3://bucket", FromEnvironment())
		wantError(t, err, "or a profile, or a web identity")
	})
	t.Run("a Secret borrows nothing", func(t *testing.T) {
		withoutKeys(t, server.URL)("AWS_SHARED_CREDENTIALS_FILE", profiles)
		_, err := Open("s3://bucket", Settings{origin: "Secret/s3", get: func(string) string { return "" }, caBundle: func() ([]byte, error) { return nil, nil }})
		wantError(t, err, "in Secret/s3")
	})
}

func TestAURLIsNotQuoted(t *testing.T) {
	_, err := Find(t.Context(), "https://user:password@localhost/a.db", Settings{}, "db", "etcd")
	wantError(t, err, "neither a path")
	if strings.Contains(fmt.Sprint(err), "password") {
		t.Error(err)
	}
}
