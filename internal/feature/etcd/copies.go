package etcd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"
)

const (
	metricsPort    = "2381"
	revisionMetric = "etcd_debugging_mvcc_current_revision"
)

// dataCopy is the data that one running member holds.
type dataCopy struct {
	ordinal  int
	revision int64
	// applied is the raft index, which unlike the revision counts leases, users and roles too.
	applied uint64
	leader  bool
	// serves is false for a member that has restarted and not found a quorum since. It takes no client until it does.
	serves bool
}

// findCopies asks each running member how far it has got, which takes no quorum. The one that is furthest ahead
// comes first. Members that are corrupt, or of another cluster, are left out.
func (s *session) findCopies(ctx context.Context, o *observation) []dataCopy {
	var found [MaxMembers]*dataCopy
	var asking sync.WaitGroup
	for _, t := range o.seats {
		if t.pod >= podRunning && (t.isMember() || !o.quorum) && !o.contradicted(t) {
			asking.Go(func() { found[t.ordinal] = s.findCopy(ctx, o, t.ordinal) })
		}
	}
	asking.Wait()
	var copies []dataCopy
	for _, c := range found {
		if c != nil {
			copies = append(copies, *c)
		}
	}
	slices.SortStableFunc(copies, furthestFirst)
	return copies
}

// furthestFirst spares the leader where a follower is level with it.
func furthestFirst(a, b dataCopy) int {
	rank := map[bool]int{true: 1}
	return cmp.Or(cmp.Compare(b.revision, a.revision), cmp.Compare(b.applied, a.applied), rank[a.leader]-rank[b.leader])
}

func (s *session) findCopy(ctx context.Context, o *observation, ordinal int) *dataCopy {
	status, err := s.memberStatus(ctx, o, ordinal)
	if err != nil {
		revision, err := s.revisionFromMetrics(ctx, o.pods[ordinal])
		if err != nil {
			return nil
		}
		return &dataCopy{ordinal: ordinal, revision: revision}
	}
	header := status.Header
	foreign := o.record.clusterID() != "" && hex(header.ClusterId) != o.record.clusterID()
	corrupt := slices.ContainsFunc(status.Errors, func(alarm string) bool {
		return strings.Contains(alarm, pb.AlarmType_CORRUPT.String()) && strings.Contains(alarm, strconv.FormatUint(header.MemberId, 10))
	})
	if foreign || corrupt {
		return nil
	}
	return &dataCopy{ordinal: ordinal, revision: header.Revision, applied: status.RaftAppliedIndex, leader: status.Leader == header.MemberId, serves: true}
}

func (s *session) memberStatus(ctx context.Context, o *observation, ordinal int) (*pb.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, stragglerTimeout)
	defer cancel()
	link, err := s.link(ctx, o, ordinal)
	if err != nil {
		return nil, err
	}
	return pb.NewMaintenanceClient(link.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
}

func (s *session) revisionFromMetrics(ctx context.Context, pod *corev1.Pod) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, stragglerTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+pod.Name+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := s.transport(pod, metricsPort).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if value, found := strings.CutPrefix(lines.Text(), revisionMetric+" "); found {
			revision, err := strconv.ParseFloat(value, 64)
			return int64(revision), err
		}
	}
	return 0, cmp.Or(lines.Err(), errors.New("it has no metric "+revisionMetric))
}

// transport sends every request to one port of one pod.
func (s *session) transport(pod *corev1.Pod, port string) *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, s.client, pod, port) },
	}
}

// describeCopies says what each member holds, or why that is not known.
func describeCopies(o *observation, copies []dataCopy) []string {
	var lines []string
	for _, t := range o.seats[:min(max(o.replicas, o.recordedPods), MaxMembers)] {
		if i := slices.IndexFunc(copies, func(c dataCopy) bool { return c.ordinal == t.ordinal }); i >= 0 {
			lines = append(lines, fmt.Sprintf("%s is at revision %d", t.name, copies[i].revision))
		} else {
			lines = append(lines, fmt.Sprintf("%s has no data to offer (%s)", t.name, cmp.Or(t.trouble, "it is corrupt or does not answer")))
		}
	}
	return lines
}
