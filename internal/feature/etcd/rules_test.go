package etcd

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// parseState reads one word for each ordinal, such as "leader voter,down -,used".
func parseState(want int, words string) clusterState {
	s := clusterState{desiredMembers: want, quorum: true, recordUpToDate: true, templateObserved: true}
	for ordinal := range MaxMembers {
		s.instances = append(s.instances, instance{ordinal: ordinal, name: "e" + strconv.Itoa(ordinal)})
	}
	for ordinal, word := range strings.Fields(words) {
		inst := &s.instances[ordinal]
		for trait := range strings.SplitSeq(word, ",") {
			switch trait {
			case "leader", "voter", "learner":
				inst.role, inst.leader, inst.volume = voter, trait == "leader", volumeUsed
				inst.markReady()
				if trait == "learner" {
					inst.role = learner
				}
			case "down":
				inst.healthy, inst.pod = false, podDown
			case "unready":
				inst.healthy, inst.pod = false, podRunning
			case "failed-probe":
				inst.pod = podRunning
			case "empty":
				inst.healthy, inst.pod, inst.volume = false, podNoData, volumeUnused
			case "unstarted":
				inst.started = false
			case "used":
				inst.volume = volumeUsed
			case "read-only":
				inst.readOnly = true
			case "old":
				inst.outdated = true
			case "witness":
				inst.witness = true
			case "3.5", "3.6", "3.7":
				inst.binaryVersion, inst.storageVersion = parseMinorVersion(trait), parseMinorVersion(trait)
			case "a", "b", "c":
				inst.zone, inst.witness, s.witnessZone, s.schedulableZones = trait, trait == "c", "c", []string{"a", "b", "c"}
			case "unmoved":
				inst.relocationFailed = true
			case "x", "y", "z":
				inst.hash, s.corrupt = trait, true
			case "accused":
				inst.namedInCorruptAlarm = true
			case "full":
				inst.databaseSize, s.noSpace = databaseSize{size: 100 << 20, inUse: 99 << 20, quota: 100 << 20}, true
			case "fragmented":
				inst.databaseSize = databaseSize{size: 300 << 20, inUse: 100 << 20, quota: 2 << 30}
			}
		}
	}
	s.replicas, s.recordedPods = s.neededPods(), s.neededPods()
	return s
}

func TestForecast(t *testing.T) {
	const changed, broken = ": its template has changed", ": it is down and its template has changed"
	const keep = ". Delete no claim: it may hold the last copy. If a majority is lost for good, run: " + Survivor
	for _, test := range []struct {
		name, instances string
		want            int
		edit            func(*clusterState)
		steps           []string
	}{
		{name: "nothing to do", instances: "leader voter voter", want: 3},
		{name: "growth by one learner at a time", instances: "leader", want: 3, steps: []string{
			"add e1 as a learner", "set replicas to 2", "promote e1", "add e2 as a learner", "set replicas to 3", "promote e2",
		}},
		{name: "the leader leaves", instances: "voter voter voter leader voter", want: 3, steps: []string{
			"remove member e4", "set replicas to 4", "move leadership to e0", "remove member e3", "set replicas to 3",
		}},
		{name: "growth over a kept volume", instances: "leader voter -,used", want: 3, steps: []string{
			"delete the volume that e2 had as a former member", "add e2 as a learner", "set replicas to 3", "promote e2",
		}},
		{name: "kept volumes stay", instances: "leader -,used -,used", want: 1},
		{name: "the member list outranks the pod count", instances: "leader voter voter", want: 3,
			edit: func(s *clusterState) { s.replicas = 5 }, steps: []string{"set replicas to 3"}},
		{name: "a learner that is no longer wanted", instances: "leader learner,down,unstarted", want: 1,
			steps: []string{"remove member e1", "set replicas to 1"}},
		{name: "the founder loses its volume", instances: "voter,empty leader voter", want: 3, steps: []string{
			"remove member e0: it has lost its data", "add e0 as a learner", "promote e0",
		}},
		{name: "a member that merely crashes is kept", instances: "voter,down leader voter", want: 3, steps: []string{"e0 is down (not ready)"}},
		{name: "an invited pod skips its back-off", instances: "learner,empty,unstarted leader voter", want: 3,
			steps: []string{"restart e0: it may now join", "promote e0"}},
		{name: "no growth with a voter down", instances: "leader voter,down voter", want: 5,
			steps: []string{"adding e3 would put the quorum at risk while e1 is down (not ready)"}},
		{name: "no shrinking onto a voter that is down", instances: "voter,down leader voter voter voter", want: 1,
			steps: []string{"shrinking to 1 would put the quorum at risk while e0 is down (not ready)"}},
		{name: "a leaver that is down goes first", instances: "leader voter,down voter", want: 1,
			steps: []string{"remove member e1", "remove member e2", "set replicas to 1"}},
		{name: "no resize of corrupt data", instances: "leader", want: 3,
			edit: func(s *clusterState) { s.corrupt = true }, steps: []string{refuseWhileCorrupt().reason}},
		{name: "leadership leaves the witness", instances: "leader,witness voter voter", want: 3,
			steps: []string{"move leadership to e1: the leader is in the witness zone"}},
		{name: "the witness does not succeed", instances: "voter,witness voter voter leader", want: 3,
			steps: []string{"move leadership to e1", "remove member e3", "set replicas to 3"}},
		{name: "one vote in the witness zone", instances: "leader voter voter,witness learner,witness", want: 5, steps: []string{
			"e3 stays a learner, since e2 already votes in the witness zone: unset witnessZone, or make room in a site " +
				"that has fewer than 2 members, or in a new one, and then delete its claim and its pod",
		}},
		{name: "a rollout takes the leader last", instances: "voter,old leader,old voter,old", want: 3, steps: []string{
			"restart e2" + changed, "restart e0" + changed, "move leadership to e0", "restart e1" + changed,
		}},
		{name: "a rollout does not hand leadership to the witness", instances: "leader,old voter,witness voter,witness", want: 3,
			steps: []string{"restart e0" + changed}},
		{name: "growth comes before a rollout", instances: "leader,old voter", want: 3, steps: []string{
			"add e2 as a learner", "set replicas to 3", "promote e2", "move leadership to e1", "restart e0" + changed,
		}},
		{name: "a rollout starts with who is down", instances: "voter,old,down leader voter,old", want: 3,
			steps: []string{"restart e0" + broken, "restart e2" + changed}},
		{name: "a bad template goes no further", instances: "leader,old voter,old voter,down", want: 3,
			steps: []string{"e1 is not restarted while e2 is down (not ready)"}},
		{name: "nor to a member that crashes meanwhile", instances: "-,old,unready -,old,down -,down", want: 3,
			edit: func(s *clusterState) { s.quorum, s.replicas, s.recordedPods = false, 3, 3 }, steps: []string{
				"no quorum answers, so the members stay as they are: e0 is down (not ready); e1 is down (not ready); e2 is down (not ready)" + keep,
			}},
		{name: "a former member's pod does not hold back a cure", instances: "leader voter,old,down -,used,down voter", want: 3, steps: []string{
			"restart e1" + broken, "delete the volume that e2 had as a former member", "add e2 as a learner", "promote e2",
			"remove member e3", "set replicas to 3",
		}},
		{name: "a full member keeps the alarm", instances: "leader,full voter voter", want: 3, steps: []string{noSpaceMessage}},
		{name: "a lone member is not paused while it has room", instances: "leader,fragmented", want: 1},
		{name: "no defragmentation with a voter down", instances: "leader voter,fragmented voter,down", want: 3, steps: []string{"e2 is down (not ready)"}},
		{name: "defragmentation outlasts a failed probe", instances: "leader voter,fragmented voter,failed-probe", want: 3,
			steps: []string{"the pod of e2 is not ready yet"}},
		{name: "a move between zones outlasts a failed probe", instances: "leader,a voter,a voter,b,failed-probe", want: 3,
			steps: []string{"the pod of e2 is not ready yet"}},
		{name: "replacing a member that cannot move outlasts a failed probe", instances: "leader,a voter,a,unmoved voter,b,failed-probe", want: 3,
			steps: []string{"the pod of e2 is not ready yet"}},
		{name: "a failed probe that holds nothing back", instances: "leader voter voter,failed-probe", want: 3},
		{name: "no majority agrees on the data", instances: "leader,x voter,y,accused voter,z", want: 3, steps: []string{corruptMessage}},
		{name: "a lone corrupt member", instances: "leader,x,accused", want: 1, steps: []string{corruptMessage}},
		{name: "an accuser may be down", instances: "leader,x voter,x,accused voter,down", want: 3, steps: []string{"e2 is down (not ready)"}},
		{name: "an alarm that nothing else explains", instances: "leader,x voter,x,accused voter,x", want: 3, steps: []string{
			"remove member e1: etcd has found it corrupt", "clear the CORRUPT alarm: the members hold the same data",
			"delete the volume that e1 had as a former member", "add e1 as a learner", "promote e1",
		}},
		{name: "a downgrade", instances: "leader,old,3.7", want: 1, edit: func(s *clusterState) { s.targetVersion = 6 },
			steps: []string{"enable the downgrade to 3.6", "restart e0" + changed}},
		{name: "a skipped version", instances: "leader,old,3.5", want: 1, edit: func(s *clusterState) { s.targetVersion = 7 },
			steps: []string{"etcd cannot go from 3.5 to 3.7 at once: apply an image of 3.6 first"}},
		{name: "a skipped version on the way down", instances: "leader,old,3.7", want: 1, edit: func(s *clusterState) { s.targetVersion = 5 },
			steps: []string{"etcd cannot go from 3.7 to 3.5 at once: apply an image of 3.6 first"}},
		{name: "half an upgrade needs no downgrade", instances: "leader,3.6 voter,3.6 voter,old,3.7", want: 3, edit: func(s *clusterState) { s.targetVersion = 6 },
			steps: []string{"restart e2" + changed}},
		{name: "3, 0 and 2", instances: "leader,b voter,b voter,b voter,c voter,c", want: 5, steps: []string{
			"restart e2 in another zone: zone b has 3 of 5 voters", "restart e4 in another zone: zone c has 2 of 5 voters",
		}},
		{name: "3, 0 and 2 with no site to go to", instances: "leader,b voter,b voter,b voter,c voter,c", want: 5,
			edit: func(s *clusterState) { s.schedulableZones = []string{"b", "c"} }, steps: []string{
				"zone b has 3 of 5 voters, so the quorum would go with it. Once another zone has a node for one, an apply or the operator moves it",
			}},
		{name: "a second witness that cannot move is left", instances: "leader,b voter,b voter,a voter,c voter,c,unmoved", want: 5},
		{name: "a bootstrap finishes though the members are out of reach", instances: "-", want: 1,
			edit:  func(s *clusterState) { s.quorum, s.unreachable, s.recordedPods = false, true, 0 },
			steps: []string{"record the members", "no quorum answers: e0 is down (not ready)" + keep}},
		{name: "founders are restarted before anything else", instances: "leader,read-only voter,read-only", want: 3, steps: []string{
			"restart e1 to take writes", "restart e0 to take writes", "add e2 as a learner", "set replicas to 3", "promote e2",
		}},
		{name: "but not before they are recorded", instances: "-,unready,read-only", want: 1,
			edit:  func(s *clusterState) { s.quorum, s.recordedPods = false, 0 },
			steps: []string{"the cluster is not bootstrapped yet: e0 is down (not ready)"}},
		{name: "a new certificate is awaited", instances: "leader", want: 1,
			edit:  func(s *clusterState) { s.signingCA, s.instances[0].issuer = "0002:new", "old" },
			steps: []string{"e0 has not been given its new certificate yet"}},
		{name: "pods come back for a lost quorum", instances: "-,unready", want: 1,
			edit: func(s *clusterState) { s.quorum, s.replicas, s.recordedPods = false, 1, 2 }, steps: []string{
				"set replicas to 2", "no quorum answers, so the members stay as they are: e0 is down (not ready); e1 is down (not ready)" + keep,
			}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := parseState(test.want, test.instances)
			if test.edit != nil {
				test.edit(&s)
			}
			var steps []string
			for _, st := range forecast(s) {
				steps = append(steps, st.String())
			}
			if diff := cmp.Diff(test.steps, steps); diff != "" {
				t.Errorf("steps (-want +got):\n%s", diff)
			}
		})
	}
}
