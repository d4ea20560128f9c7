package snapshot

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const defaultRegion = "us-east-1"

func (s Settings) client() (*s3.Client, error) {
	endpoint := s.value("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
	if endpoint != "" && !isServerURL(endpoint) {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL in %s must be like https://HOST:PORT", s.origin)
	}
	httpClient, err := s.httpClient()
	if err != nil {
		return nil, err
	}
	account, err := s.account()
	if err != nil {
		return nil, err
	}
	return s3.NewFromConfig(account, func(options *s3.Options) {
		if endpoint != "" {
			options.BaseEndpoint = &endpoint
		}
		options.HTTPClient, options.UsePathStyle = httpClient, options.BaseEndpoint != nil
		// Many servers know none of the newer checksums. Each part has an MD5, and the whole is read back.
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	}), nil
}

func isServerURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Host != "" && parsed.User == nil
}

// account takes the keys if there are any, and else looks where AWS's own tools do. It never takes the role of the
// machine, which nobody chose for these backups.
func (s Settings) account() (aws.Config, error) {
	id, key := s.value("AWS_ACCESS_KEY_ID"), s.value("AWS_SECRET_ACCESS_KEY")
	if id != "" && key != "" {
		return aws.Config{
			Region:      cmp.Or(s.value("AWS_REGION", "AWS_DEFAULT_REGION"), defaultRegion),
			Credentials: credentials.NewStaticCredentialsProvider(id, key, s.value("AWS_SESSION_TOKEN")),
		}, nil
	}
	noKeys := fmt.Errorf("S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in %s", s.origin)
	if id != "" || key != "" || !s.ambient {
		return aws.Config{}, noKeys
	}
	account, err := config.LoadDefaultConfig(context.Background(), // It reads only files.
		config.WithDefaultRegion(defaultRegion), config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	if err != nil {
		return aws.Config{}, fmt.Errorf("reading the profile of S3: %w", err)
	}
	from := func(provider aws.CredentialsProvider) bool {
		return aws.IsCredentialsProvider(account.Credentials, provider)
	}
	assumesRole := from((*stscreds.WebIdentityRoleProvider)(nil)) || from((*stscreds.AssumeRoleProvider)(nil))
	switch {
	case from((*ec2rolecreds.Provider)(nil)):
		return aws.Config{}, fmt.Errorf("%w, or a profile, or a web identity", noKeys)
	case assumesRole && account.BaseEndpoint != nil && s.value("AWS_ENDPOINT_URL_STS") == "":
		// The SDK would send the token to AWS, whatever the endpoint of all services is.
		return aws.Config{}, errors.New("a role with a server other than AWS needs AWS_ENDPOINT_URL_STS too")
	}
	return account, nil
}

// httpClient follows no redirect, which would take the credentials and the snapshot to another server.
func (s Settings) httpClient() (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = 2 * time.Minute
	bundle, err := s.caBundle()
	if err != nil {
		return nil, fmt.Errorf("reading the CA of S3: %w", err)
	}
	if len(bundle) > 0 {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("the CA of S3 in %s has no certificate", s.origin)
		}
	}
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, nil
}
