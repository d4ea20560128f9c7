package release

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/topoform/topoform/apply"
)

func TestAGenerationThatIsAStringCounts(t *testing.T) {
	f := newFixture(t, gadgetWith("name: one", "spec: {size: {{ .Values.size }} }"))
	f.defineGadgets("")
	f.apply("size=1")
	f.mergeInto("Gadget/one", `status: {observedGeneration: "1"}`, "status")
	f.spec.Wait = nil
	f.apply("size=1")

	outcome := f.startApply("size=2")
	f.awaitEvent("has not seen the latest change")
	f.mergeInto("Gadget/one", `status: {observedGeneration: "2"}`, "status")
	_, err := outcome()
	f.must(err)
	equal(f, "warnings", f.count("cannot be judged"), 0)
}

func TestAResourceWithAReadyColumnIsAwaited(t *testing.T) {
	f := newFixture(t, gadgetWith("name: one", ""))
	f.defineGadgets("additionalPrinterColumns: [{name: Ready, type: boolean, jsonPath: .status.ready}]")
	f.spec.Wait = nil
	outcome := f.startApply()
	f.awaitEvent("Gadget/one: it has no status yet")
	f.wantUnhealthy("Gadget/one: it has no status yet")
	f.mergeInto("Gadget/one", "status: {ready: true}", "status")
	_, err := outcome()
	f.must(err)
	equal(f, "healthy", f.liveStatus().Healthy, true)
}

func TestHealthChecksHoldForCommandsThatHaveOnlyTheRecord(t *testing.T) {
	f := newFixture(t, gadgetWith("name: one", "spec: {size: {{ .Values.size }} }"))
	f.defineGadgets("")
	f.spec.Wait = nil
	f.apply("size=1")

	// They count from the apply that brings them, although it changes no object.
	f.spec.HealthCheckExprs = []apply.HealthCheck{{
		APIVersion: f.ownGroup() + "/v1", Kind: "Gadget", Current: "status.size == spec.size", Failed: "status.size < 0",
	}}
	outcome := f.startApply("size=1")
	f.awaitEvent("Gadget/one: it has no status yet")
	f.mergeInto("Gadget/one", "status: {size: 1}", "status")
	_, err := outcome()
	f.must(err)
	f.quiet("size=1")

	outcome = f.startApply("size=2")
	f.awaitEvent("Gadget/one: changed")
	f.mergeInto("Gadget/one", "status: {size: -1, observedGeneration: 2}", "status")
	_, err = outcome()
	f.wantError(err, "healthy: failed", "Gadget/one")
	equal(f, "failed", slices.ContainsFunc(f.liveStatus().Unhealthy, func(one apply.Health) bool { return one.Failed }), true)

	f.mergeInto("Gadget/one", "status: {size: 2, observedGeneration: null}", "status")
	_, err = f.runner.Rollback(t.Context(), f.spec.Namespace, f.spec.Name, 0, Policy{Timeout: 2 * time.Second})
	f.wantError(err, "timed out", "Gadget/one")
	f.mergeInto("Gadget/one", "status: {size: 1}", "status")
	_, err = f.runner.Rollback(t.Context(), f.spec.Namespace, f.spec.Name, 0, Policy{})
	f.must(err)
	equal(f, "healthy", f.liveStatus().Healthy, true)
}

func TestAnObjectThatHasLostItsLabelStillExists(t *testing.T) {
	f := newFixture(t, gadgetWith("name: one", ""), gadgetWith("name: two", ""))
	f.defineGadgets("")
	f.apply()
	f.mergeInto("Gadget/one", "metadata: {labels: null}")
	status := f.liveStatus()
	equal(f, "unhealthy and drifted", fmt.Sprint(status.Unhealthy, status.Drifted), "[] [Gadget/one]")
}
