package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
	"time"
)

const roundTrip = 50 * time.Millisecond

// timeLatency installs fleet through a proxy that makes the apiserver seem far away.
func (b *bench) timeLatency(ctx context.Context) error {
	apiserver, err := url.Parse(b.cluster.Config.Host)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go proxy(listener, apiserver.Host)

	install := func(t tool, flags ...string) (sample, error) {
		namespace, err := b.createNamespace(ctx)
		if err != nil {
			return sample{}, err
		}
		flags = append(flags, "--kube-apiserver", "https://"+listener.Addr().String())
		return b.time(ctx, t.install(fleet, namespace, flags...))
	}

	// The two Helms run once and at the same time. Each spends half a minute waiting, so they hardly disturb each other.
	c := comparison{name: fleet.name}
	var (
		errs  [3]error
		helms sync.WaitGroup
	)
	for i := helm3; i <= helm4; i++ {
		// Helm keeps a discovery cache for each address, so warm the one for the proxy.
		if _, err := install(b.tools[i], "--set", "apps=1"); err != nil {
			return err
		}
		helms.Go(func() { c.samples[i], errs[i] = install(b.tools[i]) })
	}
	helms.Wait()
	c.samples[topoform], errs[topoform] = b.repeat(func() (sample, error) { return install(b.tools[topoform]) })
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	b.report.addComparisons("Apply fleet for the first time, with a round trip of 50 ms", 10, []comparison{c})
	return nil
}

// proxy works at the level of TCP, so that TLS and HTTP/2 pay for their round trips as they would on a network.
func proxy(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			client.Close()
			continue
		}
		go copyWithDelay(server, client)
		go copyWithDelay(client, server)
	}
}

// copyWithDelay holds each chunk back for half a round trip. It keeps reading meanwhile, so throughput is not limited.
func copyWithDelay(to io.WriteCloser, from io.Reader) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan chunk, 4096)
	go func() {
		defer to.Close()
		for chunk := range inFlight {
			time.Sleep(time.Until(chunk.due))
			_, _ = to.Write(chunk.data) // The other direction's read reports a broken connection.
		}
	}()
	defer close(inFlight)
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		inFlight <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(roundTrip / 2)}
		if err != nil {
			return
		}
	}
}
