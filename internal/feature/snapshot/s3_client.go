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

func (s Settings) newS3Client() (*s3.Client, error) {
	endpoint := s.firstValue("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
	if endpoint != "" && !isServerURL(endpoint) {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL in %s must be like https://HOST:PORT", s.origin)
	}
	httpClient, err := s.newHTTPClient()
	if err != nil {
		return nil, err
	}
	awsConfig, err := s.awsConfig()
	if err != nil {
		return nil, err
	}
	return s3.NewFromConfig(awsConfig, func(options *s3.Options) {
		if endpoint != "" {
			options.BaseEndpoint = &endpoint
		}
		options.HTTPClient = httpClient
		options.UsePathStyle = options.BaseEndpoint != nil
		// Many S3-compatible servers lack the newer checksums. Each part has an MD5 instead, and the file is read back.
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	}), nil
}

func isServerURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Host != "" && parsed.User == nil
}

// awsConfig uses static keys if they are set, and otherwise the AWS SDK's default credential chain. It never uses the
// EC2 instance role, because nobody chose that role for these backups.
func (s Settings) awsConfig() (aws.Config, error) {
	id, key := s.firstValue("AWS_ACCESS_KEY_ID"), s.firstValue("AWS_SECRET_ACCESS_KEY")
	if id != "" && key != "" {
		return aws.Config{
			Region:      cmp.Or(s.firstValue("AWS_REGION", "AWS_DEFAULT_REGION"), defaultRegion),
			Credentials: credentials.NewStaticCredentialsProvider(id, key, s.firstValue("AWS_SESSION_TOKEN")),
		}, nil
	}
	noKeys := fmt.Errorf("S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in %s", s.origin)
	if id != "" || key != "" || !s.useDefaultChain {
		return aws.Config{}, noKeys
	}
	awsConfig, err := config.LoadDefaultConfig(context.Background(), // It reads only files.
		config.WithDefaultRegion(defaultRegion), config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	if err != nil {
		return aws.Config{}, fmt.Errorf("reading the profile of S3: %w", err)
	}
	usesProvider := func(provider aws.CredentialsProvider) bool {
		return aws.IsCredentialsProvider(awsConfig.Credentials, provider)
	}
	assumesRole := usesProvider((*stscreds.WebIdentityRoleProvider)(nil)) || usesProvider((*stscreds.AssumeRoleProvider)(nil))
	switch {
	case usesProvider((*ec2rolecreds.Provider)(nil)):
		return aws.Config{}, fmt.Errorf("%w, or a profile, or a web identity", noKeys)
	case assumesRole && awsConfig.BaseEndpoint != nil && s.firstValue("AWS_ENDPOINT_URL_STS") == "":
		// The SDK would send the token to AWS's own STS, even though AWS_ENDPOINT_URL names another server.
		return aws.Config{}, errors.New("a role with a server other than AWS needs AWS_ENDPOINT_URL_STS too")
	}
	return awsConfig, nil
}

// newHTTPClient returns a client that follows no redirects, which could send the credentials and the snapshot to
// another server.
func (s Settings) newHTTPClient() (*http.Client, error) {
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
