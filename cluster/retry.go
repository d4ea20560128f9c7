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
	// maxAttempts take about a second and a half. If one attempt in ten fails, one request in a hundred million does.
	maxAttempts = 8
	// startupGrace is how long after an outage a 401 or a 403 is doubted. An apiserver that starts refuses all but
	// its administrators until it has read the roles.
	startupGrace = 20 * time.Second
)

// retryTransport repeats a request whose failure says nothing about it. client-go repeats only reads, and answers that
// come with a Retry-After. The first attempt may have been delivered, so a writer must expect to meet its own write.
type retryTransport struct {
	next http.RoundTripper
	// lastOutage is when a request last found the apiserver away.
	lastOutage atomic.Pointer[time.Time]
}

// attemptResult is how an attempt went.
type attemptResult int

const (
	// resultFinal is an answer, or a failure that no repetition would mend.
	resultFinal attemptResult = iota
	// resultServerError is an error of the server that is no verdict on the request.
	resultServerError
	// resultDropped is a connection that broke, or a gateway that lost the apiserver.
	resultDropped
	// resultUnreachable is an apiserver that cannot be reached. That may as well be a wrong kubeconfig.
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
		if result == resultUnreachable || failures[resultDropped] > maxAttempts/2 && result == resultDropped {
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
			break // The failure before it says more than "context canceled".
		}
		response, result, err = nextResponse, nextResult, nextErr
	}
	return response, err
}

func (t *retryTransport) shouldRetry(last attemptResult, glitches, drops int, fenced bool) bool {
	switch {
	case !fenced:
		return (last == resultServerError || last == resultDropped) && glitches+drops < maxAttempts
	case last == resultUnauthorized:
		outage := t.lastOutage.Load()
		return outage != nil && time.Since(*outage) < startupGrace
	}
	return glitches < maxAttempts
}

// WrappedRoundTripper lets client-go reach the connection beneath.
func (t *retryTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// attempt sends the request once. It reads the whole answer, unless that is a stream, to see whether it is cut off.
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
	failure := &url.Error{Err: err} // As http.Client will report it.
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
	// Every answer of an apiserver has this header, also one that it gives for an aggregated API which is down.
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

// isDefiniteRejection reports whether the body of a 5xx is what the apiserver means to say.
func isDefiniteRejection(body []byte) bool {
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if status, ok := decoded.(*metav1.Status); ok && status.Code != 0 {
		return apierr.Classify(&apierrors.StatusError{ErrStatus: *status}) != apierr.Transient
	}
	return bytes.HasSuffix(bytes.TrimSpace(body), []byte("readyz check failed"))
}

// isEtcdElection reports that the cluster's etcd was choosing a leader, as it does whenever a control plane is upgraded.
// That can outlast all attempts, so it is left to client-go, which tries for ten seconds.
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

// cloneWithFreshBody returns the request with its body unread.
func cloneWithFreshBody(request *http.Request) *http.Request {
	again := request.Clone(request.Context())
	if request.GetBody != nil {
		again.Body, _ = request.GetBody() // It only copies a reader of bytes.
	}
	return again
}
