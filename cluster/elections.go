package cluster

import (
	"bytes"
	"io"
	"net/http"
)

// acrossElections has client-go repeat a request that failed because the cluster's etcd was choosing a leader, as it
// does whenever a control plane is upgraded. client-go repeats only what comes with a Retry-After.
type acrossElections struct{ next http.RoundTripper }

func (t acrossElections) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusInternalServerError {
		return response, err
	}
	defer response.Body.Close()
	status, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if bytes.Contains(status, []byte("etcdserver: leader changed")) || bytes.Contains(status, []byte("raft proposal dropped")) {
		response.Header.Set("Retry-After", "1")
	}
	response.Body = io.NopCloser(bytes.NewReader(status))
	return response, nil
}

// WrappedRoundTripper lets client-go reach the connection beneath.
func (t acrossElections) WrappedRoundTripper() http.RoundTripper { return t.next }
