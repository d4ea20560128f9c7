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

// dataSource is a running member whose data can be backed up or restored from.
type dataSource struct {
	ordinal  int
	revision int64
	// appliedIndex is the Raft index. Unlike the revision, it also counts changes to leases, users and roles.
	appliedIndex uint64
	leader       bool
	// servesClients is false for a member that has restarted and not found a quorum since.
	servesClients bool
}

// findDataSources asks each running member for its revision, which needs no quorum, and returns the most up-to-date
// member first. It leaves out members that are corrupt or belong to another cluster.
func (s *session) findDataSources(ctx context.Context, o *observation) []dataSource {
	var found [MaxMembers]*dataSource
	var queries sync.WaitGroup
	for _, inst := range o.instances {
		if inst.pod >= podRunning && (inst.isMember() || !o.quorum) && !o.differsFromMajority(inst) {
			queries.Go(func() { found[inst.ordinal] = s.queryDataSource(ctx, o, inst.ordinal) })
		}
	}
	queries.Wait()
	var sources []dataSource
	for _, source := range found {
		if source != nil {
			sources = append(sources, *source)
		}
	}
	slices.SortStableFunc(sources, mostUpToDateFirst)
	return sources
}

// mostUpToDateFirst orders sources by revision. On a tie it prefers a follower, to keep the load off the leader.
func mostUpToDateFirst(a, b dataSource) int {
	rank := map[bool]int{true: 1}
	return cmp.Or(cmp.Compare(b.revision, a.revision), cmp.Compare(b.appliedIndex, a.appliedIndex), rank[a.leader]-rank[b.leader])
}

func (s *session) queryDataSource(ctx context.Context, o *observation, ordinal int) *dataSource {
	status, err := s.memberStatus(ctx, o, ordinal)
	if err != nil {
		revision, err := s.revisionFromMetrics(ctx, o.pods[ordinal])
		if err != nil {
			return nil
		}
		return &dataSource{ordinal: ordinal, revision: revision}
	}
	header := status.Header
	foreign := o.record.clusterID() != "" && formatID(header.ClusterId) != o.record.clusterID()
	corrupt := slices.ContainsFunc(status.Errors, func(alarm string) bool {
		return strings.Contains(alarm, pb.AlarmType_CORRUPT.String()) && strings.Contains(alarm, strconv.FormatUint(header.MemberId, 10))
	})
	if foreign || corrupt {
		return nil
	}
	return &dataSource{
		ordinal:       ordinal,
		revision:      header.Revision,
		appliedIndex:  status.RaftAppliedIndex,
		leader:        status.Leader == header.MemberId,
		servesClients: true,
	}
}

func (s *session) memberStatus(ctx context.Context, o *observation, ordinal int) (*pb.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, shortQueryTimeout)
	defer cancel()
	member, err := s.connect(ctx, o, ordinal)
	if err != nil {
		return nil, err
	}
	return pb.NewMaintenanceClient(member.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
}

// revisionFromMetrics reads the revision of a member that serves no clients. Its metrics endpoint still responds.
func (s *session) revisionFromMetrics(ctx context.Context, pod *corev1.Pod) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, shortQueryTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+pod.Name+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := s.podTransport(pod, metricsPort).RoundTrip(request)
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
	return 0, cmp.Or(lines.Err(), errors.New("the member does not export the metric "+revisionMetric))
}

// podTransport sends every request to one port of one pod, whatever the URL's host is.
func (s *session) podTransport(pod *corev1.Pod, port string) *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dialPod(ctx, s.client, pod, port) },
	}
}

// describeDataSources returns a line for each member, with its revision or the reason that it has no usable data.
func describeDataSources(o *observation, sources []dataSource) []string {
	var lines []string
	for _, inst := range o.instances[:min(max(o.replicas, o.recordedPods), MaxMembers)] {
		if i := slices.IndexFunc(sources, func(source dataSource) bool { return source.ordinal == inst.ordinal }); i >= 0 {
			lines = append(lines, fmt.Sprintf("%s is at revision %d", inst.name, sources[i].revision))
		} else {
			lines = append(lines, fmt.Sprintf("%s has no data to offer (%s)", inst.name, cmp.Or(inst.downReason, "it is corrupt or does not answer")))
		}
	}
	return lines
}
