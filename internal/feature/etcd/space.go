package etcd

import "fmt"

// worthFreeing is how much a defragmentation must free, unless a tenth of the quota is less.
const worthFreeing = 100 << 20

// space is a member's database, in bytes. Deleted and compacted keys count against the quota until a defragmentation.
type space struct {
	size, inUse, quota int64
}

// fits leaves a tenth free, or the next few writes would raise the alarm again.
func fits(size, quota int64) bool { return size < quota-quota/10 }

func (d space) full() bool       { return d.quota > 0 && !fits(d.size, d.quota) }
func (d space) nearlyFull() bool { return d.quota > 0 && d.size >= d.quota-d.quota/5 }
func (d space) free() int64      { return d.size - d.inUse }

// clearNoSpace lets etcd take writes again. It never does that by itself.
func clearNoSpace(s state) step {
	if _, full := s.first(func(t seat) bool { return t.healthy && t.full() }); s.noSpace && !full {
		return step{action: disarmNoSpace, why: "there is room again"}
	}
	return step{}
}

// defragmentInTurn pauses one member at a time, while all others serve. A lone member pauses the whole
// cluster, so it is left until its quota is near.
func defragmentInTurn(s state) step {
	alone := s.count(seat.isVoter) == 1
	t, found := s.nextInTurn(func(t seat) bool {
		worthIt := t.quota > 0 && t.free() >= min(worthFreeing, t.quota/10) && (t.nearlyFull() || !alone && t.free() >= t.size/2)
		return t.healthy && worthIt && !t.defragmented
	})
	// Under a NOSPACE alarm there are no writes to hold up.
	if !found || s.corrupt || !s.noSpace && s.count(seat.isUnready) > 0 {
		return step{}
	}
	return s.afterHandover(step{action: defragment, seat: t, why: mebibytes(t.free()) + " can be freed"})
}

func mebibytes(bytes int64) string {
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
