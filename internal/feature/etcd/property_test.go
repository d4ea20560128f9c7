package etcd

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// machine is one ordinal of a simulated cluster.
type machine struct {
	role              memberRole
	id                uint64 // in the member list
	started, invited  bool
	data              uint64 // whose log is on the volume
	recorded          bool   // the record names the claim
	pod, crashed      bool
	running, empty    bool
	hidden            bool // from the observer
	outdated, witness bool
	readOnly          bool // its pod is a founder's

	wear
}

// world simulates etcd and Kubernetes. It shares no logic with the rules, and obeys any step however unwise.
type world struct {
	machines               [MaxMembers]machine
	want, replicas, leader int
	recordedPods           int
	lastID                 uint64
	history                []string

	clusterWide
	rotations int
}

func newWorld(random *rand.Rand) *world {
	w := &world{want: 1 + 2*random.IntN(3)}
	w.replicas, w.recordedPods = w.want, w.want
	for i := range w.want {
		w.lastID++
		w.machines[i] = machine{role: voter, id: w.lastID, data: w.lastID, started: true, recorded: true, pod: true, running: true}
	}
	for range random.IntN(4) {
		w.machines[random.IntN(5)].witness = true
	}
	w.bootstrap(random)
	if random.IntN(4) == 0 {
		for i := range w.want {
			w.machines[i].readOnly = true
		}
	}
	return w
}

func (m *machine) serves() bool { return m.running && m.role != notMember && m.data == m.id }

func (w *world) tally(match func(*machine) bool) (n int) {
	for i := range w.machines {
		if match(&w.machines[i]) {
			n++
		}
	}
	return n
}

func (w *world) voters() int {
	return w.tally(func(m *machine) bool { return m.role == voter })
}

func (w *world) hasQuorum() bool {
	return 2*w.tally(func(m *machine) bool { return m.role == voter && m.serves() }) > w.voters()
}

// advance lets the StatefulSet controller, the kubelet and etcd act on one ordinal.
func (w *world) advance(i int) {
	m := &w.machines[i]
	if !m.pod {
		w.createPod(m)
	}
	m.pod = i < w.replicas
	if !m.pod || m.crashed {
		m.running, m.empty, m.outdated = false, false, m.outdated && m.pod
		return
	}
	runs := w.canRun(m.binary, m.trusts)
	if m.data == 0 && m.invited && m.role != notMember && w.hasQuorum() && runs && w.downgradeTo == 0 {
		m.data = m.id
	}
	m.empty, m.running = m.data == 0 && !m.invited, m.data != 0 && m.data == m.id && runs
	m.started = m.started || m.serves() && w.hasQuorum()
}

func (w *world) disturb(random *rand.Rand) {
	i := random.IntN(w.replicas)
	m := &w.machines[i]
	switch random.IntN(12) {
	case 0:
		m.crashed, m.running, m.empty = true, false, false
	case 1:
		m.hidden = true
	case 2:
		if m.role == voter && w.voters() > 2 {
			m.data, m.running, m.corrupt = 0, false, false
		}
	case 3, 4:
		w.want = 1 + 2*random.IntN(5)
		if w.witnessZone != "" {
			w.want = min(w.want, 5)
		}
	case 5:
		for i := range w.machines {
			w.machines[i].outdated = w.machines[i].pod
		}
	case 6:
		if m.role == voter && m.serves() {
			w.leader = i
		}
	default:
		m.crashed, m.hidden = false, false
	}
}

func (w *world) observe() clusterState {
	if m := &w.machines[w.leader]; m.role != voter || !m.serves() {
		w.leader = max(0, slices.IndexFunc(w.machines[:], func(m machine) bool { return m.role == voter && m.serves() }))
	}
	s := clusterState{desiredMembers: w.want, replicas: w.replicas, recordedPods: w.recordedPods, templateObserved: true}
	s.quorum = w.hasQuorum() && w.tally(func(m *machine) bool { return m.role == voter && m.serves() && !m.hidden }) > 0
	for i, m := range w.machines {
		inst := instance{ordinal: i, name: strconv.Itoa(i), outdated: m.outdated, witness: m.witness, readOnly: m.readOnly}
		switch {
		case m.running && m.role == voter && m.serves() && w.hasQuorum():
			inst.pod = podReady
		case m.running:
			inst.pod = podRunning
		case m.empty:
			inst.pod = podNoData
		case m.pod:
			inst.pod = podDown
		}
		if m.recorded {
			inst.volume = volumeUsed
		}
		if s.quorum {
			inst.role, inst.id, inst.started, inst.healthy = m.role, m.id, m.started, m.serves() && !m.hidden
			inst.leader = inst.healthy && i == w.leader
		}
		s.instances = append(s.instances, inst)
	}
	w.observeWear(&s)
	after := *w
	after.record()
	s.recordUpToDate = after.machines == w.machines && after.recordedPods == w.recordedPods
	return s
}

func (w *world) record() {
	for i := range w.machines {
		m := &w.machines[i]
		m.invited, m.recorded = m.role != notMember && !m.started, !m.empty && (m.recorded || m.role != notMember)
		if m.role != notMember {
			w.recordedPods = i + 1
		}
	}
}

// take carries out a step and says what harm it did.
func (w *world) take(st step) string {
	m := &w.machines[st.instance.ordinal]
	hadQuorum, alone := w.hasQuorum(), w.voters() == 1
	if harm := w.takeUpkeep(st); harm != "" {
		return harm
	}
	switch st.action {
	case writeRecord:
		w.record()
	case scale:
		w.replicas = st.pods
		for i := st.pods; i < MaxMembers; i++ {
			w.advance(i)
		}
	case addLearner:
		if m.role != notMember || m.data != 0 || w.tally(func(m *machine) bool { return m.role == learner }) > 0 {
			return "added a member twice, over old data, or beside another learner"
		}
		w.lastID++
		m.role, m.id, m.started = learner, w.lastID, false
		w.schedule(m)
	case promote:
		if m.witness && w.tally(func(m *machine) bool { return m.role == voter && m.witness }) > 0 {
			return "gave the witness zone a second vote"
		}
		m.role = voter
		if m.invited || !m.serves() {
			return "promoted a learner that is down, or could still rejoin without its data"
		}
	case transferLeader:
		w.leader = st.instance.ordinal
		if m.role != voter || !m.serves() {
			return "moved leadership to one that cannot lead"
		}
	case removeMember:
		if m.role == voter && (st.instance.leader || st.instance.ordinal < w.want && m.data != 0 && !m.corrupt && !m.accused && !m.unmoved) {
			return "removed the leader, or a wanted voter that is sound"
		}
		m.role, m.id, m.started = notMember, 0, false
		m.corrupt, m.accused, m.unmoved = false, false, false
	case deleteClaimOfRemovedMember:
		if m.role != notMember || !hadQuorum || st.instance.ordinal >= w.want {
			return "deleted a volume that may be needed"
		}
		m.data, m.recorded, m.running = 0, false, false
	case restartReadOnlyPod:
		if !m.readOnly {
			return "restarted a member that takes writes, without regard to the quorum"
		}
		m.running, m.empty, m.outdated, m.pod = false, false, false, false
		return ""
	case restartPod, relocate:
		m.running, m.empty, m.outdated, m.pod = false, false, false, false
		if alone {
			return "" // A lone member cannot restart without a pause.
		}
	}
	if hadQuorum && !w.hasQuorum() {
		return "lost the quorum"
	}
	return ""
}

func TestNoStepLosesQuorum(t *testing.T) {
	taken, recovered, rotations := map[action]int{}, 0, 0
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(random)
		act := func() step {
			s := w.observe()
			if steps := forecast(s); len(steps) > maxForecastSteps/2 {
				t.Fatalf("seed %d: the forecast goes round in circles: %q", seed, steps[:20])
			}
			st := nextStep(s)
			taken[st.action]++
			w.history = append(w.history, st.String())
			if harm := w.take(st); harm != "" {
				t.Fatalf("seed %d: %q %s\nstate: %+v\nsteps: %q", seed, st, harm, s, w.history)
			}
			return st
		}
		for range 80 {
			if random.IntN(4) == 0 {
				w.disturb(random)
			}
			if seed%2 == 0 && random.IntN(6) == 0 {
				w.age(random)
			}
			if random.IntN(3) == 0 {
				w.monitor()
			}
			w.advance(random.IntN(w.replicas))
			w.advance(w.replicas - 1)
			act()
		}

		// Once the faults pass, the wanted size is reached, unless a majority has lost its data.
		if 2*w.tally(func(m *machine) bool { return m.role == voter && m.data == m.id && !m.corrupt }) <= w.voters() {
			continue
		}
		recovered, rotations = recovered+1, rotations+w.rotations
		for round := 0; ; round++ {
			for i := range w.machines {
				w.machines[i].crashed, w.machines[i].hidden = false, false
				if m := &w.machines[i]; m.role != voter { // The sites have room again.
					m.witness = false
					w.schedule(m)
				}
				w.advance(i)
			}
			w.monitor()
			st := act()
			if st.action == done {
				break
			} else if round > 200 {
				t.Fatalf("seed %d: stuck at %q\nworld: %+v", seed, st, w)
			}
			if changeVersion(w.observe()).action == refuse || w.image < w.format && !w.hasQuorum() {
				// The user goes back to the image that the data is for.
				wanted := w.clusterWide
				wanted.image = w.format
				w.setTemplate(wanted)
			}
		}
		sound := w.tally(func(m *machine) bool { return m.role == voter && m.serves() && !m.outdated && !m.readOnly })
		if got := fmt.Sprint(sound, w.voters(), w.replicas); got != fmt.Sprint(w.want, w.want, w.want) {
			t.Fatalf("seed %d: sound members, voters and replicas are %s, want %d of each", seed, got, w.want)
		}
		if undone := w.worn(); undone != "" {
			t.Fatalf("seed %d: %s\nworld: %+v", seed, undone, w)
		}
	}
	if rotations < 50 {
		t.Errorf("the signing CA changed only %d times", rotations)
	}
	for a := done; a <= restartReadOnlyPod; a++ {
		if taken[a] < 50 {
			t.Errorf("action %d was taken only %d times: the simulation no longer covers it", a, taken[a])
		}
	}
	t.Logf("%d runs recovered; steps by action: %v", recovered, taken)
}
