package operator

import (
	"testing"
	"time"
)

func TestWorkerStates(t *testing.T) {
	var (
		started  = []event{inputsChanged, loadStarted}
		loaded   = append(started[:2:2], loadedNew)
		running  = append(loaded[:3:3], applyStarted, applySucceeded)
		upgraded = append(running[:5:5], inputsChanged, loadStarted, loadedNew)
	)
	type when = situation
	for _, test := range []struct {
		name       string
		from, then []event
		when       when
		after      time.Duration
		want       action
	}{
		{"with no release file, the record is read", nil, nil, when{}, 0, recheck},
		{"and drift is repaired", nil, []event{applyStarted}, when{hasDrift: true}, 0, repair},
		{"a file comes", nil, []event{applyStarted, inputsChanged}, when{hasDrift: true}, 0, load},
		{"a slow load holds up no repair", started, []event{applyStarted}, when{hasDrift: true}, 0, repair},
		{"a load that fails leaves the stored revision", started, []event{loadFailed}, when{}, 0, recheck},
		{"and waits", started, []event{loadFailed, applyStarted}, when{}, 0, idle},
		{"and is tried again", started, []event{loadFailed, applyStarted}, when{}, time.Second, load},

		{"new inputs come before drift", loaded, nil, when{hasDrift: true}, 0, applyDesired},
		{"a first install waits for its needs", loaded, []event{applyStarted}, when{blocked: true}, 0, idle},
		{"and stays owed", loaded, []event{applyStarted}, when{}, 0, applyDesired},
		{
			"failed loads do not delay the retry of an apply", started,
			[]event{loadFailed, loadFailed, loadFailed, loadStarted, loadedNew, applyStarted, applyFailed}, when{}, time.Second, applyDesired,
		},
		{"all is done", running, nil, when{}, time.Hour, idle},
		{"drift takes no render", running, nil, when{hasDrift: true}, 0, repair},
		{"new facts take one, whatever the needs", running, []event{clusterChanged}, when{blocked: true}, 0, applyDesired},
		{"the last good inputs follow the cluster during a load", running, []event{inputsChanged, loadStarted, clusterChanged}, when{}, 0, applyLastGood},
		{"the same inputs again wait for nothing", running, []event{inputsChanged, loadStarted, loadedSame}, when{blocked: true}, 0, applyDesired},

		{"an upgrade that waits for its needs keeps the last good inputs", upgraded, nil, when{blocked: true}, 0, applyLastGood},
		{"so does one that is refused", upgraded, []event{applyStarted, applyFailed}, when{}, 0, applyLastGood},
		{"which backs off, and repairs", upgraded, []event{applyStarted, applyFailed, applyStarted}, when{hasDrift: true}, 0, repair},
		{"until the cluster changes", upgraded, []event{applyStarted, applyFailed, clusterChanged}, when{}, 0, applyDesired},
		{"but not for a resync", running, []event{applyDue, applyStarted, applyFailed, applyDue}, when{}, 0, recheck},
		{"a half-done upgrade is not undone", upgraded, []event{applyStarted, lastGoodLost, applyFailed, applyDue}, when{}, 0, recheck},
		{"an interrupted one goes on at once", upgraded, []event{applyStarted, lastGoodLost, applyInterrupted}, when{}, 0, applyDesired},
		{"inputs that came during an apply are loaded after it", upgraded, []event{applyStarted, inputsChanged, applySucceeded}, when{}, 0, load},
		{"at once, even if it fails", upgraded, []event{applyStarted, inputsChanged, applyFailed}, when{}, 0, load},

		{"a rollback is final", upgraded, []event{applyStarted, applyRolledBack, applyStarted}, when{}, time.Hour, idle},
		{"for the same inputs", upgraded, []event{applyStarted, applyRolledBack, inputsChanged, loadStarted, loadedSame}, when{}, 0, applyLastGood},
		{"but not for others", upgraded, []event{applyStarted, applyRolledBack, inputsChanged, loadStarted, loadedNew}, when{}, 0, applyDesired},
		{"nor for a person who asks", upgraded, []event{applyStarted, applyRolledBack, reconcileRequested}, when{}, 0, applyDesired},

		{"a suspended release is left alone", upgraded, []event{applyStarted, suspended}, when{hasDrift: true}, time.Hour, idle},
		{"until its record changes", upgraded, []event{applyStarted, suspended, clusterChanged}, when{}, 0, applyDesired},
		{"it is repaired again with no inputs too", nil, []event{applyStarted, suspended, resumed}, when{hasDrift: true}, 0, repair},
	} {
		now, state := time.Now(), workerState{stale: true}
		for _, events := range [][]event{test.from, test.then} {
			for _, e := range events {
				state = state.after(e, now)
			}
		}
		test.when.now = now.Add(test.after)
		got := state.nextAction(test.when)
		if got != test.want {
			t.Errorf("%s: action %d, want %d, in %+v", test.name, got, test.want, state)
		}
		if got == idle && isDue(state.retryAt(test.when), test.when.now) {
			t.Errorf("%s: the worker would wake at once for nothing, in %+v", test.name, state)
		}
	}
}

func TestOnlyAFailureThatMayPassIsRetriedSoon(t *testing.T) {
	for failure, want := range map[event]time.Duration{applyFailedTransiently: 30 * time.Second, applyFailed: 5 * time.Minute} {
		now, state := time.Now(), workerState{phase: toApply}
		for range 30 {
			state = state.after(failure, now)
		}
		if got := state.retryAt(situation{now: now}).Sub(now); got != want {
			t.Errorf("event %d is retried after %s, want %s", failure, got, want)
		}
	}
}
