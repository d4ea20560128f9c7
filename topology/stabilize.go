package topology

import "fmt"

// Stabilize returns a copy of f that keeps the previous mode and quorum where a single count of nodes is too little
// evidence to change them. It returns a message for each value that it has kept.
//
// Nodes come and go during cluster upgrades. Lowering a mode then would remove replicas and budgets just when they are
// needed. And a quorum that has grown because of a surge node could not safely shrink again once that node is gone. A
// change of mode that OpenShift declares is always followed, and so are facts from a profile.
func (f *Facts) Stabilize(previous *Facts) (stable *Facts, reasons []string) {
	if previous == nil || (f.Source != FromNodes && f.Source != FromOpenShift) {
		return f, nil
	}
	stable = new(*f)
	for i, pool := range stable.pools() {
		recorded, detected := previous.pools()[i], *pool.Pool
		if recorded.Mode == "" || (f.Source == FromOpenShift && recorded.Mode != detected.Mode) {
			continue
		}
		advice := fmt.Sprintf("though its node count is now %d; to follow the nodes, set the release's topology to %s", detected.Nodes, profileFor(detected))
		if detected.Mode.Below(recorded.Mode) {
			*pool.Pool = pool.WithMode(recorded.Mode)
			reasons = append(reasons, fmt.Sprintf("%s.mode stays %s, %s", pool.name, recorded.Mode, advice))
		}
		if detected.Quorum != recorded.Quorum {
			pool.Quorum = recorded.Quorum
			reasons = append(reasons, fmt.Sprintf("%s.quorum stays %d, %s", pool.name, recorded.Quorum, advice))
		}
	}
	return stable, reasons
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
