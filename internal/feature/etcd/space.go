package etcd

import "fmt"

// minDefragmentBytes is how much a defragmentation must free, unless a tenth of the quota is less.
const minDefragmentBytes = 100 << 20

// space is a member's database, in bytes. Deleted and compacted keys count against the quota until a defragmentation.
type databaseSize struct {
	size, inUse, quota int64
}

// fits leaves a tenth free, or the next few writes would raise the alarm again.
func fitsQuota(size, quota int64) bool { return size < quota-quota/10 }

func (d databaseSize) isFull() bool       { return d.quota > 0 && !fitsQuota(d.size, d.quota) }
func (d databaseSize) isNearlyFull() bool { return d.quota > 0 && d.size >= d.quota-d.quota/5 }
func (d databaseSize) reclaimable() int64 { return d.size - d.inUse }

// clearNoSpace lets etcd take writes again. It never does that by itself.
func clearNoSpace(s clusterState) step {
	if _, full := s.first(func(inst instance) bool { return inst.healthy && inst.isFull() }); s.noSpace && !full {
		return step{action: disarmNoSpace, reason: "there is room again"}
	}
	return step{}
}

// defragmentMembers pauses one member at a time, while all others serve. A lone member pauses the whole
// cluster, so it is left until its quota is near.
func defragmentMembers(s clusterState) step {
	alone := s.count(instance.isVoter) == 1
	inst, found := s.nextToDisrupt(func(inst instance) bool {
		worthIt := inst.quota > 0 && inst.reclaimable() >= min(minDefragmentBytes, inst.quota/10) && (inst.isNearlyFull() || !alone && inst.reclaimable() >= inst.size/2)
		return inst.healthy && worthIt && !inst.defragmented
	})
	// Under a NOSPACE alarm there are no writes to hold up.
	if !found || s.corrupt || !s.noSpace && s.count(instance.isUnready) > 0 {
		return step{}
	}
	return s.afterLeaderTransfer(step{action: defragment, instance: inst, reason: formatMiB(inst.reclaimable()) + " can be freed"})
}

func formatMiB(bytes int64) string {
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
