package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/topoform/topoform/cluster"
)

func answer(code int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Audit-Id", "1")
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": %q}`, code, message)
	}
}

func gateway(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no upstream", code) }
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func cutOff(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(w, `{"apiVersion": `)
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

// No test can time a request to fall within a fault, so this server gives the answers.
func TestWhatIsRepeated(t *testing.T) {
	for name, test := range map[string]struct {
		fail         http.HandlerFunc
		failures     int32
		fenced       bool
		wantRequests int32
		wantErr      string
	}{
		"a 500":                      {fail: answer(500, "oops"), failures: 2, wantRequests: 3},
		"a 502":                      {fail: gateway(502), failures: 2, wantRequests: 3},
		"a 504":                      {fail: answer(504, "Timeout"), failures: 2, wantRequests: 3},
		"a dropped connection":       {fail: drop, failures: 2, wantRequests: 3},
		"a body that is cut off":     {fail: cutOff, failures: 2, wantRequests: 3},
		"an election":                {fail: answer(500, "etcdserver: leader changed"), failures: 1, wantRequests: 2},
		"a 500 that lasts":           {fail: answer(500, "oops"), failures: 99, wantRequests: 8, wantErr: "oops"},
		"a fenced 500 that lasts":    {fail: answer(500, "oops"), failures: 99, fenced: true, wantRequests: 8, wantErr: "oops"},
		"a 502 that lasts":           {fail: gateway(502), failures: 99, wantRequests: 8, wantErr: "no upstream"},
		"a fenced 502":               {fail: gateway(502), failures: 8, fenced: true, wantRequests: 9},
		"a gateway's fenced 503":     {fail: gateway(503), failures: 2, fenced: true, wantRequests: 3},
		"an aggregated API":          {fail: answer(503, "down"), failures: 1, wantRequests: 1, wantErr: "down"},
		"a fenced aggregated API":    {fail: answer(503, "down"), failures: 1, fenced: true, wantRequests: 1, wantErr: "down"},
		"a fenced 403":               {fail: answer(403, "no"), failures: 1, fenced: true, wantRequests: 1, wantErr: "no"},
		"a conflict":                 {fail: answer(409, "modified"), failures: 1, wantRequests: 1, wantErr: "modified"},
		"a webhook's denial, as 500": {fail: answer(500, `admission webhook "a" denied the request: no`), failures: 1, wantRequests: 1, wantErr: "denied"},
	} {
		for _, http2 := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, HTTP/2 %t", name, http2), func(t *testing.T) {
				t.Parallel()
				var requests, fences atomic.Int32
				server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("Content-Type", "application/json")
					body, _ := io.ReadAll(r.Body)
					if !strings.Contains(string(body), "sample") {
						t.Errorf("the body is %q", body)
					}
					if requests.Add(1) <= test.failures {
						test.fail(w, r)
						return
					}
					fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Namespace"}`)
				}))
				server.EnableHTTP2 = http2
				server.StartTLS()
				defer server.Close()
				client, err := cluster.New(&rest.Config{Host: server.URL, Transport: server.Client().Transport})
				if err != nil {
					t.Fatal(err)
				}
				ctx := t.Context()
				if test.fenced {
					ctx = cluster.WithFence(ctx, func(context.Context) error { fences.Add(1); return nil })
				}

				_, err = client.Typed.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "sample"}}, metav1.CreateOptions{})
				if (err == nil) != (test.wantErr == "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
					t.Errorf("got %v, want %q", err, test.wantErr)
				}
				if requests.Load() != test.wantRequests || test.fenced && fences.Load() != test.wantRequests {
					t.Errorf("%d requests and %d calls of the fence, want %d", requests.Load(), fences.Load(), test.wantRequests)
				}
			})
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestAnErrorThatIsNotTheConnectionsIsNotRepeated(t *testing.T) {
	ours, attempts := errors.New("ours"), 0
	client, err := cluster.New(&rest.Config{Host: "127.0.0.1", Transport: roundTripper(func(*http.Request) (*http.Response, error) {
		attempts++
		return nil, ours
	})})
	if err != nil {
		t.Fatal(err)
	}
	ctx := cluster.WithFence(t.Context(), func(context.Context) error { return nil })
	_, err = client.Typed.CoreV1().Namespaces().Get(ctx, "a", metav1.GetOptions{})
	if !errors.Is(err, ours) || attempts != 1 {
		t.Errorf("%d attempts gave %v", attempts, err)
	}
}
