package apierr_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/topoform/topoform/internal/kube/apierr"
)

func TestFailuresOfTheConnection(t *testing.T) {
	ask := func(ctx context.Context, config *rest.Config) error {
		return kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().Delete(ctx, "a", metav1.DeleteOptions{})
	}
	serve := func(http2 bool, handler http.HandlerFunc) (*httptest.Server, *rest.Config) {
		server := httptest.NewUnstartedServer(handler)
		server.EnableHTTP2, server.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		return server, &rest.Config{Host: server.URL, Transport: server.Client().Transport}
	}
	abort := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	_, dropping := serve(false, abort)
	_, resetting := serve(true, abort)
	_, forbidding := serve(false, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusForbidden) })
	_, busy := serve(false, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "later", http.StatusTooManyRequests) })
	server, closed := serve(false, abort)
	server.Close()
	ctx := t.Context()
	cancelled, cancel := context.WithCancel(ctx)
	cancel()

	for name, test := range map[string]struct {
		err  error
		want apierr.Kind
	}{
		"refused":              {ask(ctx, closed), apierr.Transient},
		"dropped":              {ask(ctx, dropping), apierr.Transient},
		"a stream reset":       {ask(ctx, resetting), apierr.Transient},
		"too many requests":    {ask(ctx, busy), apierr.Transient},
		"a proxy's 403":        {ask(ctx, forbidding), apierr.Unauthorized},
		"an unknown authority": {ask(ctx, &rest.Config{Host: dropping.Host}), apierr.Other},
		"cancelled":            {ask(cancelled, dropping), apierr.Other},
		"no such host":         {&url.Error{Err: &net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}}, apierr.Other},
		"a short file":         {io.ErrUnexpectedEOF, apierr.Other},
		"our own words":        {errors.New(`admission webhook "a" denied the request: connection reset by peer`), apierr.Other},
	} {
		if got := apierr.Classify(fmt.Errorf("wrapped: %w", test.err)); got != test.want {
			t.Errorf("%s: %v is %s, want %s", name, test.err, got, test.want)
		}
	}
}
