package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/topoform/topoform/cluster"
)

// dialPod connects to a port of a pod. It connects directly if topoform runs in the same Kubernetes cluster, and
// otherwise through the apiserver's port-forward.
func dialPod(ctx context.Context, client *cluster.Client, pod *corev1.Pod, port string) (net.Conn, error) {
	if pod.Status.PodIP == "" {
		return nil, errors.New("its pod has no address")
	}
	inCluster := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	if client.Config.Host == inCluster {
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, port))
	}
	tunnel, err := openTunnel(client, pod)
	if err != nil {
		return nil, fmt.Errorf("port-forward: %w", err)
	}
	stream, err := openStream(tunnel, port)
	if err != nil {
		_ = tunnel.Close()
		return nil, fmt.Errorf("port-forward: %w", err)
	}
	// net.Pipe adds deadlines to the stream and, unlike a local listener, opens no port that other users could reach.
	near, far := net.Pipe()
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		_ = far.Close()
		_ = tunnel.Close()
	}
	go relay(far, stream)
	go relay(stream, far)
	return near, nil
}

// openTunnel prefers WebSockets, which more proxies support, and falls back to SPDY before Kubernetes 1.31.
func openTunnel(client *cluster.Client, pod *corev1.Pod) (httpstream.Connection, error) {
	url := client.Typed.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, client.Config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(client.Config)
	if err != nil {
		return nil, err
	}
	overSPDY := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(overWebSocket, overSPDY, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}

// openStream opens the error stream and the data stream that the kubelet expects, and returns the data stream.
func openStream(tunnel httpstream.Connection, port string) (httpstream.Stream, error) {
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, port)
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	failures, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	go func() {
		if n, _ := io.Copy(io.Discard, failures); n > 0 {
			_ = tunnel.Close()
		}
	}()
	return open(corev1.StreamTypeData)
}
