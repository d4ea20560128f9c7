package etcd

import "fmt"

// minDefragmentBytes is the least that a defragmentation must free. A tenth of the quota applies instead if that is
// smaller.
const minDefragmentBytes = 100 << 20

// databaseSize holds the sizes of a member's database, in bytes. Deleted and compacted keys count against the quota
// until the member is defragmented.
type databaseSize struct {
	size, inUse, quota int64
}

// fitsQuota requires a tenth of the quota to be free. With less, the next few writes would raise the NOSPACE alarm
// again.
func fitsQuota(size, quota int64) bool { return size < quota-quota/10 }

func (d databaseSize) isFull() bool       { return d.quota > 0 && !fitsQuota(d.size, d.quota) }
func (d databaseSize) isNearlyFull() bool { return d.quota > 0 && d.size >= d.quota-d.quota/5 }
func (d databaseSize) reclaimable() int64 { return d.size - d.inUse }

// clearNoSpace disarms the NOSPACE alarm once every member has room. etcd never disarms it by itself.
func clearNoSpace(s clusterState) step {
	if _, full := s.first(func(inst instance) bool { return inst.healthy && inst.isFull() }); s.noSpace && !full {
		return step{action: disarmNoSpace, reason: "there is room again"}
	}
	return step{}
}

// defragmentMembers defragments one member at a time while all others are ready, because a member serves no requests
// meanwhile. In a one-member cluster that is an outage, so the member is left alone until it nears its quota.
func defragmentMembers(s clusterState) step {
	alone := s.count(instance.isVoter) == 1
	inst, found := s.nextToDisrupt(func(inst instance) bool {
		freesEnough := inst.quota > 0 && inst.reclaimable() >= min(minDefragmentBytes, inst.quota/10)
		isDue := inst.isNearlyFull() || !alone && inst.reclaimable() >= inst.size/2
		return inst.healthy && freesEnough && isDue && !inst.defragmented
	})
	// Under a NOSPACE alarm writes fail anyway, so there is no need to wait for the other members.
	if !found || s.corrupt || !s.noSpace && s.count(instance.isUnready) > 0 {
		return step{}
	}
	return s.afterLeaderTransfer(step{action: defragment, instance: inst, reason: formatMiB(inst.reclaimable()) + " can be freed"})
}

func formatMiB(bytes int64) string {
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
