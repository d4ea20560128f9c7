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

// server is an HTTP client for one repository or registry. Credentials and the client certificate
// go to its own scheme, host and port alone, wherever an index or a redirect points.
type server struct {
	url                *url.URL
	username, password string
	// passCredentials also gives them to the hosts that the index names, but not to where those redirect.
	passCredentials bool
	own, other      *http.Transport
	// forOthers is the access to a registry that the index points to.
	forOthers Access
	// access is what the server was opened with.
	access Access
}

func newServer(address *url.URL, access Access) (*server, error) {
	// A server that nobody can verify often has a token service or a store of archives to match.
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: access.InsecureSkipTLSVerify}
	if access.CAFile != "" {
		authority, err := os.ReadFile(access.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
		if !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("the CA file %s holds no PEM certificate", access.CAFile)
		}
	}
	other := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: 5 * time.Second}
	own := other.Clone()
	if access.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(access.CertFile, access.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		own.TLSClientConfig.Certificates = []tls.Certificate{certificate}
	}
	forOthers := Access{CAFile: access.CAFile, PlainHTTP: access.PlainHTTP, InsecureSkipTLSVerify: access.InsecureSkipTLSVerify}
	return &server{url: address, own: own, other: other, forOthers: forOthers, access: access}, nil
}

func origin(address *url.URL) string {
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), port)
}

// RoundTrip is called again for each redirect.
func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "topoform")
	request.Header.Del("Referer")
	isOwn, transport := origin(request.URL) == origin(s.url), s.own
	if !isOwn {
		transport = s.other
	}
	isRedirected := origin(request.URL) != origin(firstOf(request).URL)
	// Go would pass a registry's token on to a subdomain or another port.
	if isRedirected && !isOwn {
		request.Header.Del("Authorization")
	}
	if s.username != "" && (isOwn || s.passCredentials && !isRedirected) {
		request.SetBasicAuth(s.username, s.password)
	}
	return transport.RoundTrip(request)
}

// firstOf returns the request that has led to this one by redirects.
func firstOf(request *http.Request) *http.Request {
	for request.Response != nil {
		request = request.Response.Request
	}
	return request
}

func (s *server) client() *http.Client { return &http.Client{Transport: s, Timeout: timeout} }

// statusError is an answer other than the file.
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
		return nil, nil, explain(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && (response.StatusCode != http.StatusNotModified || len(header) == 0) {
		return nil, nil, newStatusError(address, response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDownload+1))
	if len(body) > maxDownload {
		err = fmt.Errorf("%s is larger than the limit of %d MiB", Redacted(address.String()), maxDownload>>20)
	}
	return body, response, err
}

// The types of file that download asks for. Some servers answer with a page about a chart unless its archive
// is asked for as Helm does.
const (
	anyFile      = "*/*"
	chartArchive = "application/gzip,application/octet-stream"
)

func (s *server) download(ctx context.Context, address *url.URL, accept string) ([]byte, error) {
	// Some servers label a .tgz as gzip-encoded, and Go would then unzip it.
	body, _, err := s.get(ctx, address, http.Header{"Accept": {accept}, "Accept-Encoding": {"identity"}})
	return body, err
}

// explain takes signatures out of the URL in a transport's error, and says what to do about common ones.
func explain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("%s: %w", Redacted(failed.URL), failed.Err)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return &AccessError{Err: err, Needs: CAFile}
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		return &AccessError{Err: err, Needs: PlainHTTP}
	}
	return err
}

// isOutage reports whether a server is down, as opposed to refusing, or failing to prove who it is.
func isOutage(err error) bool {
	code := 0
	if status, ok := errors.AsType[*statusError](err); ok {
		code = status.code
	} else if status, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		code = status.StatusCode
	}
	network, isNetwork := errors.AsType[*net.OpError](err)
	isCut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
	return isNetwork && network.Op != "remote error" || isCut || code >= http.StatusInternalServerError || code == http.StatusTooManyRequests
}
