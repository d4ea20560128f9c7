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

// retrying repeats a request whose failure says nothing about it. client-go repeats only reads, and answers that
// come with a Retry-After. The first attempt may have been delivered, so a writer must expect to meet its own write.
type retrying struct {
	next http.RoundTripper
	// lastOutage is when a request last found the apiserver away.
	lastOutage atomic.Pointer[time.Time]
}

// outcome is how an attempt went.
type outcome int

const (
	// final is an answer, or a failure that no repetition would mend.
	final outcome = iota
	// glitch is an error of the server that is no verdict on the request.
	glitch
	// dropped is a connection that broke, or a gateway that lost the apiserver.
	dropped
	// away is an apiserver that cannot be reached. That may as well be a wrong kubeconfig.
	away
	// refused is a 401 or a 403.
	refused
)

func (t *retrying) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: maxAttempts, Cap: time.Second}
	var failures [refused + 1]int

	response, result, err := t.attempt(request)
	for result != final && repeatable(request) {
		failures[result]++
		if result == away || result == dropped {
			noteInterruption(ctx)
		}
		if result == away || failures[dropped] > maxAttempts/2 && result == dropped {
			t.lastOutage.Store(new(time.Now()))
		}
		if !t.worthRepeating(result, failures[glitch], failures[dropped], fenceOf(ctx) != nil) {
			break
		}
		parallel.Sleep(ctx, backoff.Step())
		if ctx.Err() != nil {
			break
		}
		nextResponse, nextResult, nextErr := t.attempt(rewound(request))
		if nextErr != nil && ctx.Err() != nil {
			break // The failure before it says more than "context canceled".
		}
		response, result, err = nextResponse, nextResult, nextErr
	}
	return response, err
}

func (t *retrying) worthRepeating(last outcome, glitches, drops int, fenced bool) bool {
	switch {
	case !fenced:
		return (last == glitch || last == dropped) && glitches+drops < maxAttempts
	case last == refused:
		outage := t.lastOutage.Load()
		return outage != nil && time.Since(*outage) < startupGrace
	}
	return glitches < maxAttempts
}

// WrappedRoundTripper lets client-go reach the connection beneath.
func (t *retrying) WrappedRoundTripper() http.RoundTripper { return t.next }

// attempt sends the request once. It reads the whole answer, unless that is a stream, to see whether it is cut off.
func (t *retrying) attempt(request *http.Request) (*http.Response, outcome, error) {
	if err := passFenceToWrite(request); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, final, err
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, judgeError(err), err
	}
	if streams(request) && response.StatusCode == http.StatusOK {
		return response, final, nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, judgeError(err), err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	if response.StatusCode == http.StatusInternalServerError && duringElection(body) {
		response.Header.Set("Retry-After", "1")
	}
	return response, judgeAnswer(response, body), nil
}

func judgeError(err error) outcome {
	failure := &url.Error{Err: err} // As http.Client will report it.
	switch {
	case apierr.Unreachable(failure):
		return away
	case apierr.Dropped(failure):
		return dropped
	}
	return final
}

func judgeAnswer(response *http.Response, body []byte) outcome {
	code := response.StatusCode
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		return refused
	}
	if code < http.StatusInternalServerError || response.Header.Get("Retry-After") != "" {
		return final
	}
	// Every answer of an apiserver has this header, also one that it gives for an aggregated API which is down.
	fromGateway := response.Header.Get("Audit-Id") == ""
	switch {
	case isVerdict(body):
		return final
	case fromGateway && code == http.StatusServiceUnavailable:
		return away
	case fromGateway && (code == http.StatusBadGateway || code == http.StatusGatewayTimeout):
		return dropped
	case code == http.StatusInternalServerError, code == http.StatusBadGateway, code == http.StatusGatewayTimeout:
		return glitch
	}
	return final
}

// isVerdict reports whether the body of a 5xx is what the apiserver means to say.
func isVerdict(body []byte) bool {
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if status, ok := decoded.(*metav1.Status); ok && status.Code != 0 {
		return apierr.Classify(&apierrors.StatusError{ErrStatus: *status}) != apierr.Transient
	}
	return bytes.HasSuffix(bytes.TrimSpace(body), []byte("readyz check failed"))
}

// duringElection reports that the cluster's etcd was choosing a leader, as it does whenever a control plane is upgraded.
// That can outlast all attempts, so it is left to client-go, which tries for ten seconds.
func duringElection(body []byte) bool {
	return bytes.Contains(body, []byte("etcdserver: leader changed")) || bytes.Contains(body, []byte("raft proposal dropped"))
}

func streams(request *http.Request) bool {
	query := request.URL.Query()
	return query.Get("watch") == "true" || query.Get("follow") == "true"
}

func repeatable(request *http.Request) bool {
	return request.Body == nil || request.Body == http.NoBody || request.GetBody != nil
}

// rewound returns the request with its body unread.
func rewound(request *http.Request) *http.Request {
	again := request.Clone(request.Context())
	if request.GetBody != nil {
		again.Body, _ = request.GetBody() // It only copies a reader of bytes.
	}
	return again
}
