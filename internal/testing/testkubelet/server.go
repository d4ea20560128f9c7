package testkubelet

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// serve answers the requests that the apiserver passes on to a kubelet.
func (k *Kubelet) serve() {
	k.t.Helper()
	listener, err := listen()
	if err != nil {
		k.t.Fatal(err)
	}
	k.address = netip.MustParseAddrPort(listener.Addr().String())
	routes := http.NewServeMux()
	routes.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", k.serveLogs)
	routes.HandleFunc("/portForward/{namespace}/{pod}", k.servePortForward)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes, ErrorLog: log.New(io.Discard, "", 0)}}
	server.StartTLS()
	k.t.Cleanup(server.Close)
}

func (k *Kubelet) serveLogs(response http.ResponseWriter, request *http.Request) {
	lines := slices.Collect(strings.Lines(k.Logs(request.PathValue("namespace"), request.PathValue("pod"))))
	if tail, err := strconv.Atoi(request.FormValue("tailLines")); err == nil {
		lines = lines[max(0, len(lines)-tail):]
	}
	_, _ = io.WriteString(response, strings.Join(lines, ""))
}

// servePortForward takes, for each connection, a stream for errors and then one for data.
func (k *Kubelet) servePortForward(response http.ResponseWriter, request *http.Request) {
	w := k.worker(request.PathValue("namespace"), request.PathValue("pod"))
	if w == nil {
		http.NotFound(response, request)
		return
	}
	if _, err := httpstream.Handshake(request, response, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	var errorStreams sync.Map
	connection := spdy.NewResponseUpgrader().UpgradeResponse(response, request, func(stream httpstream.Stream, replySent <-chan struct{}) error {
		id := stream.Headers().Get(corev1.PortForwardRequestIDHeader)
		if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeError {
			errorStreams.Store(id, stream)
		} else if errorStream, found := errorStreams.LoadAndDelete(id); found {
			go func() {
				<-replySent
				forward(stream, errorStream.(httpstream.Stream), net.JoinHostPort(w.address.String(), stream.Headers().Get(corev1.PortHeader)))
			}()
		}
		return nil
	})
	if connection != nil {
		<-connection.CloseChan()
		_ = connection.Close()
	}
}

func forward(data, errorStream httpstream.Stream, address string) {
	defer func() { _, _ = data.Close(), errorStream.Close() }()
	pod, err := net.Dial("tcp", address)
	if err != nil {
		_, _ = io.WriteString(errorStream, err.Error())
		return
	}
	go func() {
		_, _ = io.Copy(pod, data)
		_ = pod.Close()
	}()
	_, _ = io.Copy(data, pod)
}
