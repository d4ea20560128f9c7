package testkubelet

import (
	"context"
	"net/http"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// probeInterval is shorter than any period that a pod can specify, so that tests see changes quickly.
const probeInterval = 300 * time.Millisecond

// probes holds the outcome of a process's HTTP probes.
type probes struct {
	checked, lastLive time.Time
	started, ready    bool
	successes         int32
}

func (p *probes) due() bool {
	return time.Since(p.checked) >= probeInterval
}

// check reports whether the container is ready, and whether it may go on running.
func (p *probes) check(ctx context.Context, container *corev1.Container, address netip.Addr) (ready, live bool) {
	if !p.due() {
		return p.ready, true
	}
	if p.checked.IsZero() {
		p.lastLive = time.Now()
	}
	p.checked = time.Now()
	vital := container.LivenessProbe
	if !p.started && container.StartupProbe != nil {
		vital = container.StartupProbe
	}
	if passes(ctx, vital, container, address) {
		p.started, p.lastLive = true, time.Now()
		p.successes++
		if !passes(ctx, container.ReadinessProbe, container, address) {
			p.successes = 0
		}
		p.ready = container.ReadinessProbe == nil || p.successes >= container.ReadinessProbe.SuccessThreshold
		return p.ready, true
	}
	p.ready, p.successes = false, 0
	patience := time.Duration(vital.InitialDelaySeconds+vital.PeriodSeconds*vital.FailureThreshold) * time.Second
	return false, time.Since(p.lastLive) < patience
}

func passes(ctx context.Context, probe *corev1.Probe, container *corev1.Container, address netip.Addr) bool {
	if probe == nil {
		return true
	}
	if probe.HTTPGet == nil {
		return false
	}
	port := probe.HTTPGet.Port.IntVal
	for _, named := range container.Ports {
		if named.Name == probe.HTTPGet.Port.String() {
			port = named.ContainerPort
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
	defer cancel()
	url := "http://" + netip.AddrPortFrom(address, uint16(port)).String() + probe.HTTPGet.Path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode < http.StatusBadRequest
}
