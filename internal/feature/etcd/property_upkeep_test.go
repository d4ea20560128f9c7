package etcd

import (
	"math/rand/v2"
	"slices"
	"strconv"
)

// This is the part of the simulation that upkeep acts on: versions, CAs, space, corruption and zones.

const simulatedQuota = 1000 << 20

// wear is what sets a machine apart from a new one.
type wear struct {
	binary           minorVersion
	trusts           caSet
	size, inUse      int64
	corrupt, accused bool
	zone             string
	pinned, unmoved  bool
}

// clusterWide is what the members share.
type clusterWide struct {
	image, format, downgradeTo minorVersion
	signer                     int
	trusted                    caSet
	corruptAlarm, noSpaceAlarm bool
	witnessZone                string
}

// caSet has a bit for each CA.
type caSet int

func (c caSet) fingerprints() (all []string) {
	for ca := range 3 {
		if c&(1<<ca) != 0 {
			all = append(all, strconv.Itoa(ca))
		}
	}
	return all
}

func (c clusterWide) settings() memberSettings {
	return memberSettings{image: c.image.String(), version: c.image, signingCA: strconv.Itoa(c.signer), trustedCAs: c.trusted.fingerprints()}
}

func (w *world) bootstrap(random *rand.Rand) {
	w.clusterWide = clusterWide{image: 7, format: 7, trusted: 1}
	if random.IntN(3) == 0 {
		w.witnessZone = "c"
	}
	for i := range w.machines {
		m := &w.machines[i]
		w.createPod(m)
		if w.witnessZone != "" {
			m.zone, m.pinned = string(rune('a'+random.IntN(3))), random.IntN(2) == 0
			m.witness = m.zone == w.witnessZone
		}
	}
}

func (w *world) createPod(m *machine) {
	m.binary, m.trusts, m.readOnly = w.image, w.trusted, false
}

func (w *world) canRun(binary minorVersion, trusts caSet) bool {
	return (binary == w.format || binary == w.format+1) && trusts&(1<<w.signer) != 0
}

// schedule prefers the sites, and keeps to the limit for a zone where it can.
func (w *world) schedule(m *machine) {
	if w.witnessZone == "" {
		return
	}
	m.zone = ""
	others := func(zone string) int {
		return w.tally(func(m *machine) bool { return m.role != notMember && m.zone == zone })
	}
	site := "a"
	if others("b") < others("a") {
		site = "b"
	}
	m.zone = site
	if others(site) >= max(1, w.want/2) && others("c") == 0 {
		m.zone = "c"
	}
	m.witness = m.zone == w.witnessZone
}

// monitor is what etcd's leader does from time to time.
func (w *world) monitor() {
	if !w.hasQuorum() {
		return
	}
	for i := range w.machines {
		if m := &w.machines[i]; m.corrupt && m.role == voter && m.serves() && !w.corruptAlarm {
			w.corruptAlarm = true
			m.accused = i != w.leader
			if i == w.leader {
				w.machines[(i+1)%MaxMembers].accused = w.machines[(i+1)%MaxMembers].role == voter
			}
		}
	}
	if w.tally(func(m *machine) bool { return m.role != notMember && !m.serves() }) > 0 {
		return
	}
	all := func(binary minorVersion) bool {
		return w.tally(func(m *machine) bool { return m.role != notMember && m.binary != binary }) == 0
	}
	switch {
	case w.downgradeTo != 0 && all(w.downgradeTo):
		w.downgradeTo = 0
	case w.downgradeTo != 0:
		w.format = w.downgradeTo
	case all(w.format + 1):
		w.format++
	}
}

func (w *world) age(random *rand.Rand) {
	m, wanted := &w.machines[random.IntN(w.replicas)], w.clusterWide
	switch random.IntN(6) {
	case 0:
		w.noSpaceAlarm = random.IntN(2) == 0
		for i := range w.machines {
			w.machines[i].size, w.machines[i].inUse = simulatedQuota, simulatedQuota/2
		}
	case 1:
		if m.role == voter && m.serves() && w.voters() > 2 && w.tally(func(m *machine) bool { return m.corrupt }) == 0 {
			m.corrupt = true
			w.monitor()
		}
	case 2, 3:
		wanted.image = minorVersion(5 + random.IntN(4))
		w.ask(wanted)
	default:
		wanted.signer = random.IntN(3)
		wanted.trusted = caSet(random.IntN(8) | 1<<wanted.signer)
		w.ask(wanted)
	}
}

// ask applies new settings, unless they are refused.
func (w *world) ask(wanted clusterWide) {
	if s := w.observe(); s.quorum && validateChange(s, w.settings(), wanted.settings()) == nil {
		if wanted.signer != w.signer {
			w.rotations++
		}
		w.setTemplate(wanted)
	}
}

func (w *world) setTemplate(wanted clusterWide) {
	w.clusterWide = wanted
	for i := range w.machines {
		m := &w.machines[i]
		m.outdated = m.pod && (m.outdated || m.binary != w.image || m.trusts != w.trusted)
	}
}

func (w *world) observeWear(s *clusterState) {
	s.targetVersion, s.witnessZone, s.schedulableZones = w.image, w.witnessZone, []string{"a", "b", "c"}
	if s.quorum {
		s.corrupt, s.noSpace, s.downgradeTo = w.corruptAlarm, w.noSpaceAlarm, w.downgradeTo
	}
	for i, m := range w.machines {
		inst := &s.instances[i]
		inst.trustedCAs, inst.zone, inst.relocationFailed, inst.namedInCorruptAlarm = m.trusts.fingerprints(), m.zone, m.unmoved, m.accused && s.quorum
		if inst.pod == podReady && w.corruptAlarm {
			inst.pod = podRunning
		}
		if inst.healthy {
			inst.databaseSize, inst.binaryVersion, inst.storageVersion = databaseSize{m.size, m.inUse, simulatedQuota}, m.binary, w.format
		}
		if inst.isUp() && w.corruptAlarm {
			inst.hash = strconv.FormatBool(m.corrupt)
		}
	}
}

// takeUpkeep carries out a step of upkeep and says what harm it did.
func (w *world) takeUpkeep(st step) string {
	m := &w.machines[st.instance.ordinal]
	seen := func(match func(*machine) bool) bool {
		return w.tally(func(m *machine) bool { return m.role == voter && m.serves() && !m.hidden && match(m) }) > 0
	}
	othersDown := w.tally(func(other *machine) bool { return other != m && other.role == voter && !other.serves() }) > 0
	switch st.action {
	case defragment:
		m.size = m.inUse
		if othersDown && !w.noSpaceAlarm {
			return "paused a member while another is down"
		}
		if st.instance.leader && seen(func(other *machine) bool { return other != m && !other.witness }) {
			return "paused the leader, though another could lead"
		}
	case disarmNoSpace:
		w.noSpaceAlarm = false
		if seen(func(m *machine) bool { return m.size >= simulatedQuota }) {
			return "cleared the alarm of a full member"
		}
	case disarmCorrupt:
		if seen(func(m *machine) bool { return m.corrupt }) {
			return "let a corrupt member serve"
		}
		w.corruptAlarm = false
		for i := range w.machines {
			w.machines[i].accused = false
		}
	case enableDowngrade:
		if w.downgradeTo != 0 || st.version != w.format-1 {
			return "asked for a downgrade that etcd refuses"
		}
		w.downgradeTo = st.version
	case cancelDowngrade:
		w.downgradeTo = 0
	case relocate:
		m.unmoved = m.pinned
		if !m.pinned {
			w.schedule(m)
		}
		if othersDown {
			return "moved a member while another is down"
		}
	}
	if slices.Contains([]action{restartPod, relocate}, st.action) && m.serves() && !w.canRun(w.image, w.trusted) {
		return "restarted a member into a pod that cannot run"
	}
	return ""
}

// worn says what upkeep has left undone.
func (w *world) worn() string {
	switch {
	case w.corruptAlarm || w.noSpaceAlarm:
		return "an alarm is left"
	case w.tally(func(m *machine) bool {
		return m.role == voter && (m.binary != w.image || m.trusts != w.trusted || m.size > m.inUse)
	}) > 0:
		return "a member has an old version, old CAs or wasted space"
	}
	for _, zone := range []string{"a", "b", "c"} {
		if w.tally(func(m *machine) bool { return m.role == voter && m.zone == zone }) > max(1, w.want/2) {
			return "the quorum depends on zone " + zone
		}
	}
	return ""
}
