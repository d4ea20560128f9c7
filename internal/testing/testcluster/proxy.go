package testcluster

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

// Proxy returns an administrator's access through a reverse proxy, until the test ends. Each request goes to handle,
// and next passes it on. To drop the connection, handle panics with [http.ErrAbortHandler].
// While the apiserver is stopped, next answers 502, as a load balancer does.
func (c *Cluster) Proxy(t testing.TB, handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) Access {
	t.Helper()
	apiserver, err := url.Parse(c.Config.Host)
	check(t, err)
	next := httputil.NewSingleHostReverseProxy(apiserver)
	next.ErrorLog = log.New(io.Discard, "", 0)
	next.Transport, err = rest.TransportFor(c.Config)
	check(t, err)

	address, authority := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, next) }))
	access, err := c.newAccess(&rest.Config{Host: address, QPS: -1, BearerToken: "unused", TLSClientConfig: rest.TLSClientConfig{CAData: authority}})
	check(t, err)
	return access
}

// Flaky is a [Cluster.Proxy] that fails one request in ten, with a 500 or a dropped connection. Half of the failed
// requests do reach the apiserver.
func (c *Cluster) Flaky(t testing.TB, seed uint64) Access {
	t.Helper()
	var drawing sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	return c.Proxy(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		drawing.Lock()
		fails, delivered, drops := random.IntN(10) == 0, random.IntN(2) == 0, random.IntN(2) == 0
		drawing.Unlock()
		if !fails {
			next.ServeHTTP(w, r)
			return
		}
		if delivered && r.URL.Query().Get("watch") != "true" && r.Header.Get("Upgrade") == "" {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		if drops {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "the proxy is flaky", http.StatusInternalServerError)
	})
}

// Webhook serves handler until the test ends, and returns what a webhook's clientConfig needs to reach it.
func (c *Cluster) Webhook(t testing.TB, handler http.Handler) (url string, caBundle []byte) {
	t.Helper()
	return serve(t, handler)
}

// serve runs an HTTPS server on the loopback interface.
func serve(t testing.TB, handler http.Handler) (url string, authority []byte) {
	ctx, endRequests := context.WithCancel(context.Background())
	server := httptest.NewUnstartedServer(handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() {
		endRequests() // Close would wait for open watches.
		server.Close()
	})
	return server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}
