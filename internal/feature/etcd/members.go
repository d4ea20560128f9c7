package etcd

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/status"
)

const (
	// askTimeout allows for a slow way to the cluster. Once one member has answered, the way is known to
	// work, and a member on a dead node should not hold up every step for as long.
	askTimeout       = 15 * time.Second
	stragglerTimeout = 5 * time.Second
)

var errSilent = errors.New("it does not answer")

// answer is what one pod's etcd said.
type answer struct {
	status *pb.StatusResponse
	// list is read through a quorum, so only a voter that is in touch with one has it.
	list   []*pb.Member
	alarms []*pb.AlarmMember
	hash   string
	issuer string
	// rejected is whether the way to it is open, and TLS fails or it is of another cluster.
	rejected bool
	err      error
}

func (s *session) askMembers(ctx context.Context, o *observation) (answers [MaxMembers]answer) {
	for i, l := range s.links {
		// Only a new connection shows a new certificate.
		if l != nil && l.issuer.Load() != nil && o.isFormerCA(*l.issuer.Load()) {
			s.hangUp(i)
		}
	}
	s.askAll(ctx, o, &answers, podRunning, podReady)
	// A pod's status lags. One that is said to be empty, but had joined by the time of the list, answers now.
	s.askAll(ctx, o, &answers, podEmpty)
	return answers
}

func (s *session) askAll(ctx context.Context, o *observation, answers *[MaxMembers]answer, states ...podState) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for i, t := range o.seats {
		if !slices.Contains(states, t.pod) {
			continue
		}
		asking.Go(func() {
			switch answers[i] = s.ask(ctx, o, i); {
			case answers[i].list != nil:
				time.AfterFunc(stragglerTimeout, cancel)
			case answers[i].err != nil && ctx.Err() != nil:
				answers[i].err = errSilent // Its link stays, since a slow one may yet connect.
			case answers[i].err != nil:
				s.hangUp(i)
			}
		})
	}
	asking.Wait()
}

func (s *session) ask(ctx context.Context, o *observation, ordinal int) (a answer) {
	link, err := s.link(ctx, o, ordinal)
	if err != nil {
		return answer{err: err}
	}
	// Unlike the client's own Status, this reuses the connection and does not wait for a broken one to mend.
	if a.status, err = pb.NewMaintenanceClient(link.ActiveConnection()).Status(ctx, &pb.StatusRequest{}); err != nil {
		if dialError := link.dialError.Load(); dialError != nil {
			return answer{err: *dialError}
		}
		return answer{err: errors.New(status.Convert(err).Message()), rejected: isTLSFailure(err)}
	}
	if id := hex(a.status.Header.ClusterId); o.record.clusterID() != "" && id != o.record.clusterID() {
		return answer{err: fmt.Errorf("it belongs to cluster %s, and ConfigMap/%s is for %s", id, o.record.Name, o.record.clusterID()), rejected: true}
	}
	if issuer := link.issuer.Load(); issuer != nil {
		a.issuer = *issuer
	}
	if a.status.Leader == 0 {
		a.err = errors.New("it has no leader")
	} else if !a.status.IsLearner {
		a.err = a.askVoter(ctx, link)
	}
	return a
}

// isTLSFailure goes by the text, which is all that gRPC passes on.
func isTLSFailure(err error) bool { return strings.Contains(err.Error(), "tls: ") }

func (a *answer) askVoter(ctx context.Context, link *link) error {
	members, err := link.MemberList(ctx)
	if err != nil {
		return err
	}
	// Having read through the quorum, it now knows every alarm that was raised or cleared before.
	maintenance := pb.NewMaintenanceClient(link.ActiveConnection())
	current, err := maintenance.Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	a.list, a.status, a.alarms = members.Members, current, parseAlarms(current.Errors)
	if raised(a.alarms, pb.AlarmType_CORRUPT) {
		// The alarm stops all writes, so sound members are at one revision.
		if response, err := maintenance.HashKV(ctx, &pb.HashKVRequest{}); err == nil {
			a.hash = fmt.Sprint(response.Hash, response.CompactRevision, response.Header.Revision)
		}
	}
	return nil
}

var alarmPattern = regexp.MustCompile(`(?:memberID:\s*(\d+)\s+)?alarm:\s*(\w+)`)

// parseAlarms reads a status. Asking etcd for its alarms would write to its log.
func parseAlarms(statusErrors []string) []*pb.AlarmMember {
	var alarms []*pb.AlarmMember
	for _, match := range alarmPattern.FindAllStringSubmatch(strings.Join(statusErrors, "\n"), -1) {
		id, _ := strconv.ParseUint(match[1], 10, 64)
		alarms = append(alarms, &pb.AlarmMember{MemberID: id, Alarm: pb.AlarmType(pb.AlarmType_value[match[2]])})
	}
	return alarms
}

func raised(alarms []*pb.AlarmMember, kind pb.AlarmType) bool {
	return slices.ContainsFunc(alarms, func(alarm *pb.AlarmMember) bool { return alarm.Alarm == kind })
}

// hear fills in what the members said.
func (o *observation) hear(answers [MaxMembers]answer) error {
	var list []*pb.Member
	answered, agreed := false, true
	for i, a := range answers {
		answered = answered || a.status != nil || a.rejected
		o.silence = o.silence || errors.Is(a.err, errSilent)
		if o.seats[i].pod == podEmpty && a.status != nil {
			o.seats[i].pod = podRunning
		}
		if a.err != nil && o.seats[i].pod != podEmpty {
			o.seats[i].trouble = a.err.Error()
		}
		if a.status != nil {
			t := &o.seats[i]
			t.space = space{size: a.status.DbSize, inUse: a.status.DbSizeInUse, quota: a.status.DbSizeQuota}
			t.version, t.binary, t.format = a.status.Version, minorOf(a.status.Version), minorOf(a.status.StorageVersion)
			t.issuer = a.issuer
			t.readOnly = t.quota == readOnlyQuota // It knows better than the record.
			if t.readOnly {
				t.quota = o.targetQuota
			}
		}
		if a.list != nil {
			agreed = agreed && (list == nil || slices.EqualFunc(list, a.list, sameMember))
			list, o.clusterID, o.alarms = a.list, hex(a.status.Header.ClusterId), a.alarms
			o.downgradeTo = minorOf(a.status.GetDowngradeInfo().GetTargetVersion())
		}
	}
	o.cutOff = !answered && o.replicas > 0 && o.count(func(t seat) bool { return t.pod == podReady }) >= o.replicas
	if o.quorum = list != nil && agreed; !o.quorum {
		for i, a := range answers {
			if a.list != nil {
				o.seats[i].trouble = "its member list is not that of the others"
			}
		}
		return nil
	}
	o.corrupt, o.noSpace = raised(o.alarms, pb.AlarmType_CORRUPT), raised(o.alarms, pb.AlarmType_NOSPACE)

	for _, member := range list {
		ordinal, ours := o.set.ordinalOf(strings.Join(member.PeerURLs, ","))
		if !ours {
			return unmanageable("member %s at %s is not one of the StatefulSet's pods: remove it with etcdctl", hex(member.ID), member.PeerURLs)
		}
		t, a := &o.seats[ordinal], answers[ordinal]
		t.role, t.id, t.started = voter, member.ID, len(member.ClientURLs) > 0
		if member.IsLearner {
			t.role = learner
		}
		t.healthy = a.status != nil && a.err == nil && a.status.Header.MemberId == member.ID
		t.leader = t.healthy && a.status.Leader == member.ID
		t.hash, t.accused = a.hash, slices.ContainsFunc(o.alarms, func(alarm *pb.AlarmMember) bool {
			return alarm.Alarm == pb.AlarmType_CORRUPT && alarm.MemberID == member.ID
		})
	}
	return nil
}

func sameMember(a, b *pb.Member) bool {
	return a.ID == b.ID && a.IsLearner == b.IsLearner
}

// hex prints an ID as etcdctl does.
func hex(id uint64) string {
	return strconv.FormatUint(id, 16)
}
