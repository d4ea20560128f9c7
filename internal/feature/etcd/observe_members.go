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
	// queryTimeout allows for a slow network path to the cluster. Once one member has responded the path is known to
	// work, so the others get only shortQueryTimeout. Otherwise a member on a dead node would delay every step.
	queryTimeout      = 15 * time.Second
	shortQueryTimeout = 5 * time.Second
)

var errNoResponse = errors.New("it does not answer")

// memberResponse is the result of querying one pod's etcd.
type memberResponse struct {
	status *pb.StatusResponse
	// members comes from a linearizable read, so only a voting member that can reach a quorum returns it.
	members []*pb.Member
	alarms  []*pb.AlarmMember
	hash    string
	issuer  string
	// rejected means that the pod was reachable, but TLS failed or the member belongs to another cluster.
	rejected bool
	err      error
}

func (s *session) queryMembers(ctx context.Context, o *observation) (responses [MaxMembers]memberResponse) {
	for i, member := range s.memberClients {
		// Reconnect, because a member's new certificate is visible only in a new TLS handshake.
		if member != nil && member.issuer.Load() != nil && o.isOldCA(*member.issuer.Load()) {
			s.disconnect(i)
		}
	}
	s.queryPodsInStates(ctx, o, &responses, podRunning, podReady)
	// Pod status lags behind. A pod that is still reported as having no data may have joined before the member list was
	// read, so query these pods last.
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
			responses[i] = s.queryMember(ctx, o, i)
			switch {
			case responses[i].members != nil:
				time.AfterFunc(shortQueryTimeout, cancel)
			case responses[i].err != nil && ctx.Err() != nil:
				responses[i].err = errNoResponse // Keep the client, because a slow connection may still succeed.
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
	// Unlike clientv3's Status, the raw RPC reuses the connection and fails at once if the connection is broken.
	a.status, err = pb.NewMaintenanceClient(member.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		if dialError := member.dialError.Load(); dialError != nil {
			return memberResponse{err: *dialError}
		}
		return memberResponse{err: errors.New(status.Convert(err).Message()), rejected: isTLSFailure(err)}
	}
	if id := formatID(a.status.Header.ClusterId); o.record.clusterID() != "" && id != o.record.clusterID() {
		err := fmt.Errorf("it belongs to cluster %s, and ConfigMap/%s is for %s", id, o.record.Name, o.record.clusterID())
		return memberResponse{err: err, rejected: true}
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

// isTLSFailure matches the error's text, because gRPC does not preserve the error's type.
func isTLSFailure(err error) bool { return strings.Contains(err.Error(), "tls: ") }

// queryVoter adds the member list, the alarms and, under a CORRUPT alarm, the hash of the member's keys.
func (a *memberResponse) queryVoter(ctx context.Context, member *memberClient) error {
	members, err := member.MemberList(ctx)
	if err != nil {
		return err
	}
	// Read the status again. After the linearizable read, the member has applied every earlier alarm change.
	maintenance := pb.NewMaintenanceClient(member.ActiveConnection())
	current, err := maintenance.Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	a.members = members.Members
	a.status = current
	a.alarms = parseAlarms(current.Errors)
	if hasAlarm(a.alarms, pb.AlarmType_CORRUPT) {
		// The alarm blocks all writes, so healthy members are at the same revision and their hashes are comparable.
		if response, err := maintenance.HashKV(ctx, &pb.HashKVRequest{}); err == nil {
			a.hash = fmt.Sprint(response.Hash, response.CompactRevision, response.Header.Revision)
		}
	}
	return nil
}

var alarmPattern = regexp.MustCompile(`(?:memberID:\s*(\d+)\s+)?alarm:\s*(\w+)`)

// parseAlarms extracts the alarms from a status response. The Alarm RPC is avoided because it writes to the Raft log.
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

// applyResponses adds what the members reported to the observation.
func (o *observation) applyResponses(responses [MaxMembers]memberResponse) error {
	var members []*pb.Member
	anyReached, listsAgree := false, true
	for i, response := range responses {
		anyReached = anyReached || response.status != nil || response.rejected
		o.timedOut = o.timedOut || errors.Is(response.err, errNoResponse)
		o.applyStatus(&o.instances[i], response)
		if response.members != nil {
			listsAgree = listsAgree && (members == nil || slices.EqualFunc(members, response.members, sameMember))
			members = response.members
			o.clusterID = formatID(response.status.Header.ClusterId)
			o.alarms = response.alarms
			o.downgradeTo = parseMinorVersion(response.status.GetDowngradeInfo().GetTargetVersion())
		}
	}
	readyPods := o.count(func(inst instance) bool { return inst.pod == podReady })
	o.unreachable = !anyReached && o.replicas > 0 && readyPods >= o.replicas
	o.quorum = members != nil && listsAgree
	if o.quorum {
		return o.applyMemberList(members, responses)
	}
	for i, response := range responses {
		if response.members != nil {
			o.instances[i].downReason = "its member list differs from that of the others"
		}
	}
	return nil
}

// applyStatus adds what one member reported about itself, which needs no quorum.
func (o *observation) applyStatus(inst *instance, response memberResponse) {
	reported := response.status
	if inst.pod == podNoData && reported != nil {
		inst.pod = podRunning
	}
	if response.err != nil && inst.pod != podNoData {
		inst.downReason = response.err.Error()
	}
	if reported == nil {
		return
	}
	inst.databaseSize = databaseSize{size: reported.DbSize, inUse: reported.DbSizeInUse, quota: reported.DbSizeQuota}
	inst.version = reported.Version
	inst.binaryVersion = parseMinorVersion(reported.Version)
	inst.storageVersion = parseMinorVersion(reported.StorageVersion)
	inst.issuer = response.issuer
	inst.readOnly = inst.quota == readOnlyQuota // The member's own report overrides the record.
	if inst.readOnly {
		inst.quota = o.targetQuota
	}
}

// applyMemberList adds the roles and alarms that a quorum has confirmed.
func (o *observation) applyMemberList(members []*pb.Member, responses [MaxMembers]memberResponse) error {
	o.corrupt = hasAlarm(o.alarms, pb.AlarmType_CORRUPT)
	o.noSpace = hasAlarm(o.alarms, pb.AlarmType_NOSPACE)
	for _, member := range members {
		ordinal, found := o.set.ordinalOf(strings.Join(member.PeerURLs, ","))
		if !found {
			return unmanageableError("member %s at %s is not one of the StatefulSet's pods: remove it with etcdctl",
				formatID(member.ID), member.PeerURLs)
		}
		inst, response := &o.instances[ordinal], responses[ordinal]
		inst.role = voter
		if member.IsLearner {
			inst.role = learner
		}
		inst.id = member.ID
		inst.started = len(member.ClientURLs) > 0
		inst.healthy = response.status != nil && response.err == nil && response.status.Header.MemberId == member.ID
		inst.leader = inst.healthy && response.status.Leader == member.ID
		inst.hash = response.hash
		inst.namedInCorruptAlarm = slices.ContainsFunc(o.alarms, func(alarm *pb.AlarmMember) bool {
			return alarm.Alarm == pb.AlarmType_CORRUPT && alarm.MemberID == member.ID
		})
	}
	return nil
}

func sameMember(a, b *pb.Member) bool {
	return a.ID == b.ID && a.IsLearner == b.IsLearner
}

// formatID formats a member or cluster ID in hexadecimal, as etcdctl does.
func formatID(id uint64) string {
	return strconv.FormatUint(id, 16)
}
