package release

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOneApplyWaitsForAnother(t *testing.T) {
	f := newFixture(t, settings, when("slow", neverReady), hook("once", "pre-install"))
	slow := f.prepare("value=a", "slow=true")
	slow.Spec.Wait = new(true)
	ctx, interrupt := context.WithCancel(t.Context())
	first, second := make(chan error), make(chan error)
	go func() {
		_, err := f.runner.Apply(ctx, slow, ApplyOptions{})
		first <- err
	}()
	f.awaitEvent("has not seen the latest change")
	go func() {
		_, err := f.try("value=a", "slow=true")
		second <- err
	}()
	f.awaitEvent("waiting for the run by")

	interrupt()
	equal(f, "the first was cancelled", errors.Is(<-first, context.Canceled), true)
	f.must(<-second)
	f.wantHistory("1 install deployed")
	equal(f, "hooks run", f.count("hook succeeded"), 1)
}

func TestSimultaneousAppliesLeaveOneWinner(t *testing.T) {
	f := newFixture(t, configMap("c{{ .Values.value }}", ""))
	const runs = 4
	results := make(chan error)
	for i := range runs {
		prepared := f.prepare(fmt.Sprint("value=", i))
		go func() {
			_, err := f.runner.Apply(t.Context(), prepared, ApplyOptions{})
			results <- err
		}()
	}
	for range runs {
		f.must(<-results)
	}
	list, err := f.cluster.Client.Typed.CoreV1().ConfigMaps(f.spec.Namespace).List(t.Context(), metav1.ListOptions{})
	f.must(err)
	equal(f, "ConfigMaps", len(list.Items), 1)
	f.wantHistory("1 install superseded, 2 upgrade superseded, 3 upgrade superseded, 4 upgrade deployed")
}

func TestOperatorsReleaseMustBeSuspended(t *testing.T) {
	f := newFixture(t, settings)
	namespace := f.spec.Namespace
	operator := &Runner{Cluster: f.cluster.Client, Operator: namespace + "/lease"}
	leases := f.cluster.Client.Typed.CoordinationV1().Leases(namespace)
	_, err := leases.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "lease"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("pod"), RenewTime: &metav1.MicroTime{Time: time.Now()}, LeaseDurationSeconds: new(int32(3600))},
	}, metav1.CreateOptions{})
	f.must(err)
	f.apply("value=a")
	_, err = operator.Apply(t.Context(), f.prepare("value=a"), ApplyOptions{})
	f.must(err)

	_, err = f.try("value=b")
	f.wantError(err, "run by the operator", "topoform suspend app")
	_, err = f.runner.Delete(t.Context(), namespace, "app", Policy{})
	f.wantError(err, "run by the operator")

	f.must(f.runner.Suspend(t.Context(), namespace, "app"))
	f.apply("value=b")
	_, err = operator.Apply(t.Context(), f.prepare("value=a"), ApplyOptions{})
	equal(f, "the operator's error", err, ErrSuspended)

	f.must(f.runner.Resume(t.Context(), namespace, "app"))
	_, err = operator.Apply(t.Context(), f.prepare("value=a"), ApplyOptions{})
	f.must(err)
	equal(f, "value", f.configMap("settings").Data["value"], "a")

	f.must(leases.Delete(t.Context(), "lease", metav1.DeleteOptions{}))
	f.apply("value=c")
}
