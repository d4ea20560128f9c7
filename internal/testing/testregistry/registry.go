// Package testregistry runs an OCI registry on loopback, and signs what is in it with the real cosign.
package testregistry

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

// Registry speaks plain HTTP, and keeps its content in memory.
type Registry struct {
	// Host is its address and port.
	Host string

	server   *httptest.Server
	mutex    sync.Mutex
	requests []string
	down     bool
}

// Launch starts a registry. It serves the referrers API only if an option enables it.
func Launch(options ...registry.Option) *Registry {
	r := &Registry{}
	handler := registry.New(append(options, registry.Logger(log.New(io.Discard, "", 0)))...)
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mutex.Lock()
		r.requests = append(r.requests, request.Method+" "+request.URL.Path)
		down := r.down
		r.mutex.Unlock()
		if down {
			http.Error(w, "down", http.StatusServiceUnavailable)
		} else {
			handler.ServeHTTP(w, request)
		}
	}))
	r.Host = r.server.Listener.Addr().String()
	return r
}

// Start is [Launch] for the length of a test.
func Start(t testing.TB, options ...registry.Option) *Registry {
	r := Launch(options...)
	t.Cleanup(r.Close)
	return r
}

// Close stops the registry.
func (r *Registry) Close() { r.server.Close() }

// Address returns the oci:// address of a name such as team/app:tag.
func (r *Registry) Address(name string) string { return "oci://" + r.Host + "/" + name }

// Requests lists the method and the path of every request so far.
func (r *Registry) Requests() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.requests)
}

// SetDown makes the registry answer every request with a 503, or serve again.
func (r *Registry) SetDown(down bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.down = down
}
