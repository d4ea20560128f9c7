package cluster_test

import (
	"fmt"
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

// No test can time a request to fall within an election, so this server gives the apiserver's answer.
func TestOnlyAnElectionIsWaitedOut(t *testing.T) {
	for failure, wantPassed := range map[string]bool{"etcdserver: leader changed": true, "something else": false} {
		var failed atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if failed.Swap(true) {
				fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Namespace"}`)
				return
			}
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 500, "message": %q}`, failure)
		}))
		defer server.Close()
		client, err := cluster.New(&rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		_, err = client.Typed.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{}, metav1.CreateOptions{})
		if (err == nil) != wantPassed || err != nil && !strings.Contains(err.Error(), failure) {
			t.Errorf("after %q: %v", failure, err)
		}
	}
}
