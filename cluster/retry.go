package cluster

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/apierr"
)

const (
	// maxAttempts take about 1.5 seconds in all. If one attempt in ten fails, only one request in 100 million does.
	maxAttempts = 8
	// startupGrace is how long after an outage a 401 or a 403 is retried. An apiserver that is starting rejects
	// everyone but administrators until it has loaded the RBAC rules.
	startupGrace = 20 * time.Second
)

// retryTransport retries a request that has failed for a reason unrelated to the request itself. client-go alone
// retries only reads, and responses with a Retry-After header.
//
// A failed attempt may still have reached the apiserver. So a caller that writes must expect, for example, an
// AlreadyExists error for the object that it has just created.
type retryTransport struct {
	next http.RoundTripper
	// lastOutage is when a request last found the apiserver unreachable.
	lastOutage atomic.Pointer[time.Time]
}

// attemptResult classifies one attempt of a request.
type attemptResult int

const (
	// resultFinal is a real response, or a failure that a retry would not fix.
	resultFinal attemptResult = iota
	// resultServerError is a transient 5xx, which says nothing about the request.
	resultServerError
	// resultDropped is a broken connection, or a gateway that has lost its connection to the apiserver.
	resultDropped
	// resultUnreachable is an apiserver that cannot be reached. The cause may also be a wrong kubeconfig.
	resultUnreachable
	// resultUnauthorized is a 401 or a 403.
	resultUnauthorized
)

func (t *retryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: maxAttempts, Cap: time.Second}
	var failures [resultUnauthorized + 1]int

	response, result, err := t.attempt(request)
	for result != resultFinal && canResend(request) {
		failures[result]++
		if result == resultUnreachable || result == resultDropped {
			noteInterruption(ctx)
		}
		keepsDropping := result == resultDropped && failures[resultDropped] > maxAttempts/2
		if result == resultUnreachable || keepsDropping {
			t.lastOutage.Store(new(time.Now()))
		}
		if !t.shouldRetry(result, failures[resultServerError], failures[resultDropped], fenceOf(ctx) != nil) {
			break
		}
		parallel.Sleep(ctx, backoff.Step())
		if ctx.Err() != nil {
			break
		}
		nextResponse, nextResult, nextErr := t.attempt(cloneWithFreshBody(request))
		if nextErr != nil && ctx.Err() != nil {
			break // Keep the previous failure, which says more than "context canceled".
		}
		response, result, err = nextResponse, nextResult, nextErr
	}
	return response, err
}

// shouldRetry decides on another attempt. A request without a fence gets a few, and none if the apiserver is
// unreachable, so that a wrong kubeconfig fails at once. A fenced request waits out an outage: see [WithFence].
func (t *retryTransport) shouldRetry(last attemptResult, serverErrors, drops int, fenced bool) bool {
	switch {
	case !fenced:
		return (last == resultServerError || last == resultDropped) && serverErrors+drops < maxAttempts
	case last == resultUnauthorized:
		outage := t.lastOutage.Load()
		return outage != nil && time.Since(*outage) < startupGrace
	}
	return serverErrors < maxAttempts
}

// WrappedRoundTripper lets client-go reach the underlying transport.
func (t *retryTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// attempt sends the request once. Unless the response is a stream, it reads the whole body, so that a truncated
// response is retried too.
func (t *retryTransport) attempt(request *http.Request) (*http.Response, attemptResult, error) {
	if err := passFenceIfWrite(request); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, resultFinal, err
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, classifyError(err), err
	}
	if isStream(request) && response.StatusCode == http.StatusOK {
		return response, resultFinal, nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, classifyError(err), err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	if response.StatusCode == http.StatusInternalServerError && isEtcdElection(body) {
		response.Header.Set("Retry-After", "1")
	}
	return response, classifyResponse(response, body), nil
}

func classifyError(err error) attemptResult {
	failure := &url.Error{Err: err} // This is how http.Client will wrap the error.
	switch {
	case apierr.Unreachable(failure):
		return resultUnreachable
	case apierr.Dropped(failure):
		return resultDropped
	}
	return resultFinal
}

func classifyResponse(response *http.Response, body []byte) attemptResult {
	code := response.StatusCode
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		return resultUnauthorized
	}
	if code < http.StatusInternalServerError || response.Header.Get("Retry-After") != "" {
		return resultFinal
	}
	// Every response of an apiserver has this header, even one that it gives for an aggregated API that is down.
	fromGateway := response.Header.Get("Audit-Id") == ""
	switch {
	case isDefiniteRejection(body):
		return resultFinal
	case fromGateway && code == http.StatusServiceUnavailable:
		return resultUnreachable
	case fromGateway && (code == http.StatusBadGateway || code == http.StatusGatewayTimeout):
		return resultDropped
	case code == http.StatusInternalServerError, code == http.StatusBadGateway, code == http.StatusGatewayTimeout:
		return resultServerError
	}
	return resultFinal
}

// isDefiniteRejection reports whether a 5xx is a deliberate answer of the apiserver, such as a failed webhook call or a
// failed readiness check, and not a transient error.
func isDefiniteRejection(body []byte) bool {
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if status, ok := decoded.(*metav1.Status); ok && status.Code != 0 {
		return apierr.Classify(&apierrors.StatusError{ErrStatus: *status}) != apierr.Transient
	}
	return bytes.HasSuffix(bytes.TrimSpace(body), []byte("readyz check failed"))
}

// isEtcdElection reports whether the request failed because the cluster's etcd was electing a leader, as it does in
// every upgrade of the control plane. An election can outlast all our attempts, so the caller sets Retry-After, and
// client-go then retries for ten seconds.
func isEtcdElection(body []byte) bool {
	return bytes.Contains(body, []byte("etcdserver: leader changed")) || bytes.Contains(body, []byte("raft proposal dropped"))
}

func isStream(request *http.Request) bool {
	query := request.URL.Query()
	return query.Get("watch") == "true" || query.Get("follow") == "true"
}

func canResend(request *http.Request) bool {
	return request.Body == nil || request.Body == http.NoBody || request.GetBody != nil
}

// cloneWithFreshBody returns a copy of the request whose body can be read from the start.
func cloneWithFreshBody(request *http.Request) *http.Request {
	again := request.Clone(request.Context())
	if request.GetBody != nil {
		again.Body, _ = request.GetBody() // This cannot fail: it only copies a reader of bytes.
	}
	return again
}
