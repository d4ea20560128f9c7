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
	// queryTimeout allows for a slow way to the cluster. Once one member has answered, the way is known to
	// work, and a member on a dead node should not hold up every step for as long.
	queryTimeout      = 15 * time.Second
	shortQueryTimeout = 5 * time.Second
)

var errNoResponse = errors.New("it does not answer")

// answer is what one pod's etcd said.
type memberResponse struct {
	status *pb.StatusResponse
	// list is read through a quorum, so only a voter that is in touch with one has it.
	members []*pb.Member
	alarms  []*pb.AlarmMember
	hash    string
	issuer  string
	// rejected is whether the way to it is open, and TLS fails or it is of another cluster.
	rejected bool
	err      error
}

func (s *session) queryMembers(ctx context.Context, o *observation) (responses [MaxMembers]memberResponse) {
	for i, member := range s.memberClients {
		// Only a new connection shows a new certificate.
		if member != nil && member.issuer.Load() != nil && o.isOldCA(*member.issuer.Load()) {
			s.disconnect(i)
		}
	}
	s.queryPodsInStates(ctx, o, &responses, podRunning, podReady)
	// A pod's status lags. One that is said to be empty, but had joined by the time of the list, answers now.
	s.queryPodsInStates(ctx, o, &responses, podNoData)
	return responses
}

func (s *session) queryPodsInStates(ctx context.Context, o *observation, responses *[MaxMembers]memberResponse, states ...podState) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var queries sync.WaitGroup
	for i, inst := range o.instances {
		if !slices.Contains(states, inst.pod) {
			continue
		}
		queries.Go(func() {
			switch responses[i] = s.queryMember(ctx, o, i); {
			case responses[i].members != nil:
				time.AfterFunc(shortQueryTimeout, cancel)
			case responses[i].err != nil && ctx.Err() != nil:
				responses[i].err = errNoResponse // Its link stays, since a slow one may yet connect.
			case responses[i].err != nil:
				s.disconnect(i)
			}
		})
	}
	queries.Wait()
}

func (s *session) queryMember(ctx context.Context, o *observation, ordinal int) (a memberResponse) {
	member, err := s.connect(ctx, o, ordinal)
	if err != nil {
		return memberResponse{err: err}
	}
	// Unlike the client's own Status, this reuses the connection and does not wait for a broken one to mend.
	if a.status, err = pb.NewMaintenanceClient(member.ActiveConnection()).Status(ctx, &pb.StatusRequest{}); err != nil {
		if dialError := member.dialError.Load(); dialError != nil {
			return memberResponse{err: *dialError}
		}
		return memberResponse{err: errors.New(status.Convert(err).Message()), rejected: isTLSFailure(err)}
	}
	if id := formatID(a.status.Header.ClusterId); o.record.clusterID() != "" && id != o.record.clusterID() {
		return memberResponse{err: fmt.Errorf("it belongs to cluster %s, and ConfigMap/%s is for %s", id, o.record.Name, o.record.clusterID()), rejected: true}
	}
	if issuer := member.issuer.Load(); issuer != nil {
		a.issuer = *issuer
	}
	if a.status.Leader == 0 {
		a.err = errors.New("it has no leader")
	} else if !a.status.IsLearner {
		a.err = a.queryVoter(ctx, member)
	}
	return a
}

// isTLSFailure goes by the text, which is all that gRPC passes on.
func isTLSFailure(err error) bool { return strings.Contains(err.Error(), "tls: ") }

func (a *memberResponse) queryVoter(ctx context.Context, member *memberClient) error {
	members, err := member.MemberList(ctx)
	if err != nil {
		return err
	}
	// Having read through the quorum, it now knows every alarm that was raised or cleared before.
	maintenance := pb.NewMaintenanceClient(member.ActiveConnection())
	current, err := maintenance.Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	a.members, a.status, a.alarms = members.Members, current, parseAlarms(current.Errors)
	if hasAlarm(a.alarms, pb.AlarmType_CORRUPT) {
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

func hasAlarm(alarms []*pb.AlarmMember, kind pb.AlarmType) bool {
	return slices.ContainsFunc(alarms, func(alarm *pb.AlarmMember) bool { return alarm.Alarm == kind })
}

// hear fills in what the members said.
func (o *observation) applyResponses(responses [MaxMembers]memberResponse) error {
	var list []*pb.Member
	answered, agreed := false, true
	for i, a := range responses {
		answered = answered || a.status != nil || a.rejected
		o.timedOut = o.timedOut || errors.Is(a.err, errNoResponse)
		if o.instances[i].pod == podNoData && a.status != nil {
			o.instances[i].pod = podRunning
		}
		if a.err != nil && o.instances[i].pod != podNoData {
			o.instances[i].downReason = a.err.Error()
		}
		if a.status != nil {
			inst := &o.instances[i]
			inst.databaseSize = databaseSize{size: a.status.DbSize, inUse: a.status.DbSizeInUse, quota: a.status.DbSizeQuota}
			inst.version, inst.binaryVersion, inst.storageVersion = a.status.Version, parseMinorVersion(a.status.Version), parseMinorVersion(a.status.StorageVersion)
			inst.issuer = a.issuer
			inst.readOnly = inst.quota == readOnlyQuota // It knows better than the record.
			if inst.readOnly {
				inst.quota = o.targetQuota
			}
		}
		if a.members != nil {
			agreed = agreed && (list == nil || slices.EqualFunc(list, a.members, sameMember))
			list, o.clusterID, o.alarms = a.members, formatID(a.status.Header.ClusterId), a.alarms
			o.downgradeTo = parseMinorVersion(a.status.GetDowngradeInfo().GetTargetVersion())
		}
	}
	o.unreachable = !answered && o.replicas > 0 && o.count(func(inst instance) bool { return inst.pod == podReady }) >= o.replicas
	if o.quorum = list != nil && agreed; !o.quorum {
		for i, a := range responses {
			if a.members != nil {
				o.instances[i].downReason = "its member list is not that of the others"
			}
		}
		return nil
	}
	o.corrupt, o.noSpace = hasAlarm(o.alarms, pb.AlarmType_CORRUPT), hasAlarm(o.alarms, pb.AlarmType_NOSPACE)

	for _, member := range list {
		ordinal, ours := o.set.ordinalOf(strings.Join(member.PeerURLs, ","))
		if !ours {
			return unmanageableError("member %s at %s is not one of the StatefulSet's pods: remove it with etcdctl", formatID(member.ID), member.PeerURLs)
		}
		inst, a := &o.instances[ordinal], responses[ordinal]
		inst.role, inst.id, inst.started = voter, member.ID, len(member.ClientURLs) > 0
		if member.IsLearner {
			inst.role = learner
		}
		inst.healthy = a.status != nil && a.err == nil && a.status.Header.MemberId == member.ID
		inst.leader = inst.healthy && a.status.Leader == member.ID
		inst.hash, inst.namedInCorruptAlarm = a.hash, slices.ContainsFunc(o.alarms, func(alarm *pb.AlarmMember) bool {
			return alarm.Alarm == pb.AlarmType_CORRUPT && alarm.MemberID == member.ID
		})
	}
	return nil
}

func sameMember(a, b *pb.Member) bool {
	return a.ID == b.ID && a.IsLearner == b.IsLearner
}

// hex prints an ID as etcdctl does.
func formatID(id uint64) string {
	return strconv.FormatUint(id, 16)
}
