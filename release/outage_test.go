package release

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// network is a proxy that a test can cut.
type network struct {
	mu   sync.Mutex
	up   context.Context
	down context.CancelFunc
}

// behindNetwork routes the runner through a network that, while it is cut, fails the requests that it affects.
func (f *fixture) behindNetwork(affects func(*http.Request) bool) *network {
	n := &network{}
	n.mend()
	f.behindProxy(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		n.mu.Lock()
		up := n.up
		n.mu.Unlock()
		switch {
		case !affects(r):
			next.ServeHTTP(w, r)
		case up.Err() != nil:
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
		default:
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(up, cancel)()
			next.ServeHTTP(w, r.WithContext(ctx))
		}
	})
	return n
}

func everyRequest(*http.Request) bool { return true }

func (n *network) cut() { n.down() }

func (n *network) mend() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.up, n.down = context.WithCancel(context.Background())
}

var awaitedUpgrade = []string{settings, when("next", neverReady), when("next", hook("after", "post-upgrade")), when("old", configMap("old", ""))}

// startAtomicUpgrade returns once an upgrade to [awaitedUpgrade] waits, with a hook and a prune still to come.
func (f *fixture) startAtomicUpgrade() func() (*Result, error) {
	f.apply("value=a", "old=true")
	f.spec.Atomic, f.spec.Wait = true, new(true)
	outcome := f.startApply("value=b", "next=true")
	f.awaitEvent("has not seen the latest change")
	return outcome
}

func (f *fixture) wantUpgradeToFinish(outcome func() (*Result, error)) {
	f.Helper()
	f.reportRolledOut()
	result, err := outcome()
	f.must(err)
	f.wantDone(result, "change ConfigMap/settings", "create Deployment/web", "hook ConfigMap/after", "prune ConfigMap/old")
	f.wantHistory("1 install superseded, 2 upgrade deployed")
}

func TestAnAtomicWaitOutlastsAnOutageLongerThanItsLock(t *testing.T) {
	f := newFixture(t, awaitedUpgrade...)
	f.runner.lockExpiry = time.Second
	network := f.behindNetwork(everyRequest)
	outcome := f.startAtomicUpgrade()
	network.cut()
	time.Sleep(2 * f.runner.lockExpiry)
	network.mend()
	f.wantUpgradeToFinish(outcome)
}

func TestAnAtomicWaitOutlastsARestartOfTheApiserver(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, testcluster.Start(t, testcluster.Options{}), awaitedUpgrade...)
	// An apiserver that starts denies all but its administrators for a moment.
	f.runner.Cluster = f.cluster.User(t, "deployer", everyRight).Client
	away := 3 * time.Minute
	if os.Getenv("TOPOFORM_SLOW") == "" {
		away, f.runner.lockExpiry = time.Second, time.Second
	}
	outcome := f.startAtomicUpgrade()
	f.cluster.Stop(t)
	time.Sleep(away)
	f.cluster.Restart(t, "")
	f.wantUpgradeToFinish(outcome)
}

func TestAHolderThatLosesTheLockStopsWritingAndUndoesNothing(t *testing.T) {
	f := newFixture(t, awaitedUpgrade...)
	f.runner.lockExpiry = time.Second
	// It still sees the rollout finish, and only cannot renew.
	network := f.behindNetwork(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, RecordName("app")) })
	outcome := f.startAtomicUpgrade()
	network.cut()
	successor := &Runner{Cluster: f.cluster.Client, lockExpiry: f.runner.lockExpiry}
	f.spec.Atomic, f.spec.Wait, f.spec.NoHooks = false, new(false), true
	_, err := successor.Apply(t.Context(), f.prepare("value=c", "next=true", "old=true"), ApplyOptions{})
	f.must(err)

	f.reportRolledOut()
	f.awaitEvent("Deployment/web: ready")
	time.Sleep(f.runner.lockExpiry) // Its next write is due, and it has not heard of the loss yet.
	network.mend()
	_, err = outcome()
	if !errors.Is(err, ErrLockLost) || f.count("undoing") > 0 {
		t.Errorf("the first run began %d undos, and gave: %v", f.count("undoing"), err)
	}
	equal(f, "how often the error says so", strings.Count(err.Error(), ErrLockLost.Error()), 1)
	equal(f, "its hook has run", f.configMap("after") != nil, false)
	equal(f, "its prune was done", f.configMap("old") == nil, false)
	equal(f, "value", f.configMap("settings").Data["value"], "c")
	f.wantHistory("1 install superseded, 2 upgrade failed, 3 upgrade deployed")
}

// https://github.com/helm/helm/issues/7637
func TestAWaitThatCannotReadGivesTheLastErrorAndUndoesNothing(t *testing.T) {
	f := newFixture(t, awaitedUpgrade...)
	f.spec.Timeout = 5 * time.Second
	network := f.behindNetwork(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/deployments") })
	outcome := f.startAtomicUpgrade()
	f.mergeInto("Deployment/web", "status: {observedGeneration: 1}", "status")
	f.awaitEvent("0/1")
	network.cut()
	f.reportRolledOut()
	_, err := outcome()
	f.wantError(err, "timed out after 5s", "Deployment/web: its state could not be read", "unable to handle the request", "not undone")
	equal(f, "value", f.configMap("settings").Data["value"], "b")

	network.mend()
	f.spec.Timeout = 0
	f.apply("value=b", "next=true")
	f.wantHistory("1 install superseded, 2 upgrade deployed")
}

func TestAHookThatIsOutOfSightIsNeitherCleanedUpNorUndone(t *testing.T) {
	f := newFixture(t, settings, `{apiVersion: v1, kind: Pod, spec: {restartPolicy: Never, containers: [{name: main, image: migrate}]},
  metadata: {name: migrate, annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-delete-policy: hook-failed}}}`)
	f.apply("value=a")
	f.spec.Atomic, f.spec.Timeout = true, 5*time.Second
	network := f.behindNetwork(func(r *http.Request) bool { return r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/pods") })
	outcome := f.startApply("value=b")
	f.awaitEvent("waiting for the hook to finish")
	network.cut()
	_, err := outcome()
	f.wantError(err, "Pod/migrate", "timed out after 5s; it could not be read", "not undone")
	equal(f, "the hook is left", f.uidOfLive("Pod/migrate") != "", true)
}

// https://github.com/fluxcd/flux2/issues/4804 and https://github.com/helm/helm/issues/9003
func TestTroubleInEtcdFailsNoAtomicInstall(t *testing.T) {
	for _, trouble := range []string{"etcdserver: leader changed", "etcdserver: request timed out"} {
		t.Run(trouble, func(t *testing.T) {
			f := newFixture(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: first,
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}}`, settings)
			f.spec.Atomic = true
			var failed sync.Map
			f.behindProxy(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				_, again := failed.LoadOrStore(r.Method+r.URL.Path, true)
				if !again && r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/configmaps/") {
					answerAsApiserver(w, http.StatusInternalServerError, trouble)
					return
				}
				next.ServeHTTP(w, r)
			})
			f.wantDone(f.apply(), "hook ConfigMap/first", "create ConfigMap/settings")
			equal(f, "the hook is cleaned up", f.configMap("first") == nil, true)
		})
	}
}

// https://github.com/skyhook-io/radar/pull/1750
func TestDiscoveryThatFailsPrunesNothing(t *testing.T) {
	f := newFixture(t, settings, `{{ if .Capabilities.APIVersions.Has "policy/v1" }}`+"\n"+configMap("gated", "")+"\n{{ end }}")
	f.apply()
	var answer atomic.Value
	f.behindProxy(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/apis" {
			answer.Load().(func(http.ResponseWriter))(w)
			return
		}
		next.ServeHTTP(w, r)
	})
	for name, failure := range map[string]func(http.ResponseWriter){
		"a refusal": func(w http.ResponseWriter) { http.Error(w, "denied", http.StatusForbidden) },
		"no groups": func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(`{"kind": "APIGroupList", "apiVersion": "v1", "groups": []}`))
		},
	} {
		answer.Store(failure)
		if _, err := f.try(); err == nil || f.configMap("gated") == nil {
			t.Errorf("after %s the apply gave %v, and left %v", name, err, f.configMap("gated"))
		}
	}
}
