package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// TestTimeout runs testdata/timeout.txtar, where $SILENT is a server that never answers, and under $STALLING the
// apiserver never answers a dry run.
func TestTimeout(t *testing.T) {
	t.Parallel()
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(silent.Close)
	stalling := testcluster.Shared(t).Proxy(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.RawQuery, "dryRun") {
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	})
	params := scriptParams("", nil)
	params.Files = []string{"testdata/timeout.txtar"}
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("SILENT", silent.URL)
		env.Setenv("STALLING", stalling.Kubeconfig)
		return setup(env)
	}
	testscript.Run(t, params)
}
