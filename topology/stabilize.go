package topology

import "fmt"

// Stabilize returns f with the shape of previous wherever a count of nodes, taken at one moment, is too little
// to act on, and a reason for each thing that it kept.
//
// Nodes come and go during upgrades. Lowering a mode then would remove replicas and budgets just when
// they are needed, and a quorum that follows a surge node cannot safely follow it back.
func (f *Facts) Stabilize(previous *Facts) (held *Facts, reasons []string) {
	if previous == nil || (f.Source != FromNodes && f.Source != FromOpenShift) {
		return f, nil
	}
	held = new(*f)
	for i, pool := range held.pools() {
		was, seen := previous.pools()[i], *pool.Pool
		if was.Mode == "" || (f.Source == FromOpenShift && was.Mode != seen.Mode) {
			continue
		}
		advice := fmt.Sprintf("though its node count is now %d; to follow the nodes, set the release's topology to %s", seen.Nodes, profileFor(seen))
		if seen.Mode.Below(was.Mode) {
			*pool.Pool = pool.WithMode(was.Mode)
			reasons = append(reasons, fmt.Sprintf("%s.mode stays %s, %s", pool.name, was.Mode, advice))
		}
		if seen.Quorum != was.Quorum {
			pool.Quorum = was.Quorum
			reasons = append(reasons, fmt.Sprintf("%s.quorum stays %d, %s", pool.name, was.Quorum, advice))
		}
	}
	return held, reasons
}

// profileFor names the profile that gives a pool's replicas, budget and quorum.
func profileFor(pool Pool) string {
	switch {
	case pool.Mode == HighlyAvailable && pool.Nodes == 2 && !pool.Elastic:
		return string(DualReplica)
	case pool.Mode == HighlyAvailable && len(pool.Zones) > 1:
		return multiZone
	default:
		return string(pool.Mode)
	}
}
