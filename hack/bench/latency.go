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

// latency is a first apply of fleet, to an apiserver that seems far away.
func (b *bench) latency(ctx context.Context) error {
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
		namespace, err := b.namespace(ctx)
		if err != nil {
			return sample{}, err
		}
		flags = append(flags, "--kube-apiserver", "https://"+listener.Addr().String())
		return b.time(ctx, t, fleet.args(t.verb("apply", "install"), namespace, flags...)...)
	}

	// Each Helm runs once, and both together: they spend that half minute waiting, with no noise to speak of.
	c := comparison{name: fleet.name}
	var (
		errs  [3]error
		helms sync.WaitGroup
	)
	for i := helm3; i <= helm4; i++ {
		// Helm's discovery cache is by address.
		if _, err := install(b.tools[i], "--set", "apps=1"); err != nil {
			return err
		}
		helms.Go(func() { c.samples[i], errs[i] = install(b.tools[i]) })
	}
	helms.Wait()
	c.samples[ours], errs[ours] = b.repeat(func() (sample, error) { return install(b.tools[ours]) })
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	b.report.addComparisons("first apply, 50 ms round trip", 10, []comparison{c})
	return nil
}

// proxy passes bytes, so that TLS and HTTP/2 pay for their round trips as they would on a network.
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
		go delay(server, client)
		go delay(client, server)
	}
}

// delay holds each chunk for half a round trip, and meanwhile reads on.
func delay(to io.WriteCloser, from io.Reader) {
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
