package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry/remote/errcode"
)

const (
	// maxDownload is far above the largest public index.
	maxDownload = 200 << 20
	timeout     = 2 * time.Minute
)

// server is an HTTP client for one repository or registry. It sends credentials and the client certificate only to that
// scheme, host and port, wherever an index or a redirect points.
type server struct {
	url                *url.URL
	username, password string
	// passCredentials also sends the credentials to the hosts that the index names, but not to hosts that those
	// redirect to.
	passCredentials bool
	// ownTransport has the client certificate, and otherTransport does not.
	ownTransport, otherTransport *http.Transport
	// accessToOthers is for a registry that the index points to. It has no credentials.
	accessToOthers Access
	// access is what the server was opened with.
	access Access
}

func newServer(address *url.URL, access Access) (*server, error) {
	// Skipping verification also applies to other hosts, since a server with a self-signed certificate often has a
	// token service or a blob store with one too.
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: access.InsecureSkipTLSVerify}
	if access.CAFile != "" {
		authority, err := os.ReadFile(access.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs, err = x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("the CA file %s holds no PEM certificate", access.CAFile)
		}
	}
	otherTransport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: 5 * time.Second}
	ownTransport := otherTransport.Clone()
	if access.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(access.CertFile, access.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		ownTransport.TLSClientConfig.Certificates = []tls.Certificate{certificate}
	}
	accessToOthers := Access{CAFile: access.CAFile, PlainHTTP: access.PlainHTTP, InsecureSkipTLSVerify: access.InsecureSkipTLSVerify}
	return &server{url: address, ownTransport: ownTransport, otherTransport: otherTransport, accessToOthers: accessToOthers, access: access}, nil
}

func origin(address *url.URL) string {
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), port)
}

// RoundTrip decides on the credentials for each request, including each redirect.
func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "topoform")
	request.Header.Del("Referer")
	isOwn := origin(request.URL) == origin(s.url)
	transport := s.ownTransport
	if !isOwn {
		transport = s.otherTransport
	}
	isRedirected := origin(request.URL) != origin(originalRequest(request).URL)
	// Go would pass a registry's token on to a subdomain or another port.
	if isRedirected && !isOwn {
		request.Header.Del("Authorization")
	}
	if s.username != "" && (isOwn || s.passCredentials && !isRedirected) {
		request.SetBasicAuth(s.username, s.password)
	}
	return transport.RoundTrip(request)
}

// originalRequest follows a chain of redirects back to its first request.
func originalRequest(request *http.Request) *http.Request {
	for request.Response != nil {
		request = request.Response.Request
	}
	return request
}

func (s *server) client() *http.Client { return &http.Client{Transport: s, Timeout: timeout} }

// statusError is an unexpected HTTP status.
type statusError struct {
	address string
	code    int
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s: %d %s", e.address, e.code, http.StatusText(e.code))
}

func newStatusError(address *url.URL, code int) error {
	err := &statusError{Redacted(address.String()), code}
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		return &AccessError{Err: fmt.Errorf("%w; store credentials with `helm repo add`", err), Needs: Credentials}
	}
	return err
}

// get returns the body of a 200, or nothing for a 304.
func (s *server) get(ctx context.Context, address *url.URL, header http.Header) ([]byte, *http.Response, error) {
	request := (&http.Request{Method: http.MethodGet, URL: address, Header: header}).WithContext(ctx)
	response, err := s.client().Do(request)
	if err != nil {
		return nil, nil, describeTransportError(err)
	}
	defer response.Body.Close()
	isNotModified := response.StatusCode == http.StatusNotModified && len(header) > 0
	if response.StatusCode != http.StatusOK && !isNotModified {
		return nil, nil, newStatusError(address, response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDownload+1))
	if len(body) > maxDownload {
		err = fmt.Errorf("%s is larger than the limit of %d MiB", Redacted(address.String()), maxDownload>>20)
	}
	return body, response, err
}

// These are Accept headers. Some servers return a web page about the chart unless the header is the same as Helm's.
const (
	anyFile      = "*/*"
	chartArchive = "application/gzip,application/octet-stream"
)

func (s *server) download(ctx context.Context, address *url.URL, accept string) ([]byte, error) {
	// Some servers label a .tgz as gzip-encoded, and Go would then unzip it.
	body, _, err := s.get(ctx, address, http.Header{"Accept": {accept}, "Accept-Encoding": {"identity"}})
	return body, err
}

// describeTransportError removes the query, which may be a signature, from the URL in an error. It marks the errors
// that another setting could resolve.
func describeTransportError(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("%s: %w", Redacted(failed.URL), failed.Err)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return &AccessError{Err: err, Needs: CAFile}
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return &AccessError{Err: err, Needs: PlainHTTP}
	}
	return err
}

// isOutage reports whether a server is down or overloaded. Denied access and TLS failures are not outages.
func isOutage(err error) bool {
	code := 0
	if status, ok := errors.AsType[*statusError](err); ok {
		code = status.code
	} else if status, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		code = status.StatusCode
	}
	network, isNetwork := errors.AsType[*net.OpError](err)
	isInterrupted := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
	isUnreachable := isNetwork && network.Op != "remote error" // A remote error is a TLS alert.
	return isUnreachable || isInterrupted || code >= http.StatusInternalServerError || code == http.StatusTooManyRequests
}
