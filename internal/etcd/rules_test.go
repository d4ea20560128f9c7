package etcd

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// parseState reads one word for each ordinal, such as "leader voter,down -,used".
func parseState(want int, words string) state {
	s := state{want: want, quorum: true, recorded: true, synced: true}
	for ordinal := range MaxMembers {
		s.seats = append(s.seats, seat{ordinal: ordinal, name: "e" + strconv.Itoa(ordinal)})
	}
	for ordinal, word := range strings.Fields(words) {
		t := &s.seats[ordinal]
		for trait := range strings.SplitSeq(word, ",") {
			switch trait {
			case "leader", "voter", "learner":
				t.role, t.leader, t.volume = voter, trait == "leader", volumeUsed
				if t.revive(); trait == "learner" {
					t.role = learner
				}
			case "down":
				t.healthy, t.pod = false, podDown
			case "unready":
				t.healthy, t.pod = false, podRunning
			case "empty":
				t.healthy, t.pod, t.volume = false, podEmpty, volumeUnused
			case "unstarted":
				t.started = false
			case "used":
				t.volume = volumeUsed
			case "old":
				t.outdated = true
			case "witness":
				t.witness = true
			}
		}
	}
	s.replicas, s.recordedPods = s.neededPods(), s.neededPods()
	return s
}

func TestForecast(t *testing.T) {
	const changed, broken = ": its template has changed", ": it is down and its template has changed"
	for _, test := range []struct {
		name, seats string
		want        int
		edit        func(*state)
		steps       []string
	}{
		{name: "nothing to do", seats: "leader voter voter", want: 3},
		{name: "growth by one learner at a time", seats: "leader", want: 3, steps: []string{
			"add e1 as a learner", "set replicas to 2", "promote e1", "add e2 as a learner", "set replicas to 3", "promote e2",
		}},
		{name: "the leader leaves", seats: "voter voter voter leader voter", want: 3, steps: []string{
			"remove member e4", "set replicas to 4", "move leadership to e0", "remove member e3", "set replicas to 3",
		}},
		{name: "growth over a kept volume", seats: "leader voter -,used", want: 3, steps: []string{
			"delete the volume that e2 had as a former member", "add e2 as a learner", "set replicas to 3", "promote e2",
		}},
		{name: "kept volumes stay", seats: "leader -,used -,used", want: 1},
		{name: "the member list outranks the pod count", seats: "leader voter voter", want: 3,
			edit: func(s *state) { s.replicas = 5 }, steps: []string{"set replicas to 3"}},
		{name: "a learner that is no longer wanted", seats: "leader learner,down,unstarted", want: 1,
			steps: []string{"remove member e1", "set replicas to 1"}},
		{name: "the founder loses its volume", seats: "voter,empty leader voter", want: 3, steps: []string{
			"remove member e0: it has lost its data", "add e0 as a learner", "promote e0",
		}},
		{name: "a member that merely crashes is kept", seats: "voter,down leader voter", want: 3, steps: []string{"e0 is down (not ready)"}},
		{name: "an invited pod skips its back-off", seats: "learner,empty,unstarted leader voter", want: 3,
			steps: []string{"restart e0: it may now join", "promote e0"}},
		{name: "no growth with a voter down", seats: "leader voter,down voter", want: 5,
			steps: []string{"adding e3 would put the quorum at risk while e1 is down (not ready)"}},
		{name: "no shrinking onto a voter that is down", seats: "voter,down leader voter voter voter", want: 1,
			steps: []string{"shrinking to 1 would put the quorum at risk while e0 is down (not ready)"}},
		{name: "a leaver that is down goes first", seats: "leader voter,down voter", want: 1,
			steps: []string{"remove member e1", "remove member e2", "set replicas to 1"}},
		{name: "no resize of corrupt data", seats: "leader", want: 3,
			edit: func(s *state) { s.corrupt = true }, steps: []string{corruption().why}},
		{name: "leadership leaves the witness", seats: "leader,witness voter voter", want: 3,
			steps: []string{"move leadership to e1: the leader is in the witness zone"}},
		{name: "the witness does not succeed", seats: "voter,witness voter voter leader", want: 3,
			steps: []string{"move leadership to e1", "remove member e3", "set replicas to 3"}},
		{name: "one vote in the witness zone", seats: "leader voter voter,witness learner,witness", want: 5, steps: []string{
			"e3 stays a learner, since e2 already votes in the witness zone: make room in a site, then delete its claim and its pod",
		}},
		{name: "a rollout takes the leader last", seats: "voter,old leader,old voter,old", want: 3, steps: []string{
			"restart e2" + changed, "restart e0" + changed, "move leadership to e0", "restart e1" + changed,
		}},
		{name: "a rollout does not hand leadership to the witness", seats: "leader,old voter,witness voter,witness", want: 3,
			steps: []string{"restart e0" + changed}},
		{name: "growth comes before a rollout", seats: "leader,old voter", want: 3, steps: []string{
			"add e2 as a learner", "set replicas to 3", "promote e2", "move leadership to e1", "restart e0" + changed,
		}},
		{name: "a rollout starts with who is down", seats: "voter,old,down leader voter,old", want: 3,
			steps: []string{"restart e0" + broken, "restart e2" + changed}},
		{name: "a bad template goes no further", seats: "leader,old voter,old voter,down", want: 3,
			steps: []string{"e1 is not restarted while e2 is down (not ready)"}},
		{name: "nor to a member that crashes meanwhile", seats: "-,old,unready -,old,down -,down", want: 3,
			edit: func(s *state) { s.quorum, s.replicas, s.recordedPods = false, 3, 3 }, steps: []string{
				"no quorum answers, so the members stay as they are: e0 is down (not ready); e1 is down (not ready); e2 is down (not ready)",
			}},
		{name: "a founding ends though the members are out of reach", seats: "-", want: 1,
			edit:  func(s *state) { s.quorum, s.cutOff, s.recordedPods = false, true, 0 },
			steps: []string{"record the members", "no quorum answers: e0 is down (not ready)"}},
		{name: "pods come back for a lost quorum", seats: "-,unready", want: 1,
			edit: func(s *state) { s.quorum, s.replicas, s.recordedPods = false, 1, 2 }, steps: []string{
				"set replicas to 2", "no quorum answers, so the members stay as they are: e0 is down (not ready); e1 is down (not ready)",
			}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := parseState(test.want, test.seats)
			if test.edit != nil {
				test.edit(&s)
			}
			var steps []string
			for _, p := range forecast(s) {
				steps = append(steps, p.String())
			}
			if diff := cmp.Diff(test.steps, steps); diff != "" {
				t.Errorf("steps (-want +got):\n%s", diff)
			}
		})
	}
}
