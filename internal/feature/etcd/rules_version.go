package etcd

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// minorVersion is the minor version of etcd 3, such as 7 for 3.7.4. It is 0 if unknown.
type minorVersion int

var minorPattern = regexp.MustCompile(`^v?3\.(\d+)`)

func parseMinorVersion(version string) minorVersion {
	match := minorPattern.FindStringSubmatch(version)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1])
	return minorVersion(number)
}

func imageMinorVersion(image string) minorVersion {
	named, _, _ := strings.Cut(path.Base(image), "@")
	_, tag, _ := strings.Cut(named, ":")
	return parseMinorVersion(tag)
}

func (m minorVersion) String() string { return "3." + strconv.Itoa(int(m)) }

// versionRange returns the lowest and the highest known version among the healthy members.
func (s clusterState) versionRange(of func(instance) minorVersion) (least, greatest minorVersion) {
	for _, inst := range s.instances {
		if version := of(inst); inst.healthy && version != 0 {
			greatest = max(greatest, version)
			if least == 0 || version < least {
				least = version
			}
		}
	}
	return least, greatest
}

// changeVersion blocks restarts until the template's etcd can read the members' data, and enables or cancels a
// downgrade when needed. An etcd binary reads its own storage version and the previous one, but no later one.
func changeVersion(s clusterState) step {
	oldest, newest := s.versionRange(func(inst instance) minorVersion { return inst.binaryVersion })
	oldestStorage, newestStorage := s.versionRange(func(inst instance) minorVersion { return inst.storageVersion })
	missingVoters := s.count(func(inst instance) bool { return inst.isVoter() && inst.ordinal < s.desiredMembers }) < s.desiredMembers
	switch {
	case s.targetVersion == 0 || newest == 0:
		return step{}
	case s.targetVersion > oldest+1:
		return refuseVersionSkip(oldest, oldest+1, s.targetVersion)
	case s.targetVersion < newest-1:
		return refuseVersionSkip(newest, newest-1, s.targetVersion)
	case s.targetVersion > oldest && oldestStorage == oldest-1:
		return step{action: refuse, reason: fmt.Sprintf(
			"the data still has the format of %s, which %s cannot read: apply an image of %s first", oldestStorage, s.targetVersion, oldest)}
	case s.downgradeTo != 0 && s.downgradeTo < s.targetVersion:
		return step{action: cancelDowngrade, reason: "the image is of " + s.targetVersion.String()}
	case s.downgradeTo != 0 && missingVoters:
		// Cancelling leaves the storage version as it is if any member has already been downgraded.
		return step{action: cancelDowngrade, reason: "etcd accepts no new member during a downgrade"}
	case oldest <= s.targetVersion:
		return step{}
	case s.downgradeTo == s.targetVersion && newestStorage == s.targetVersion:
		return step{}
	case s.downgradeTo != 0:
		return awaitConversion(s.downgradeTo)
	case newestStorage == s.targetVersion && s.count(instance.isDown) > 0:
		return step{} // The upgrade never reached every member, so the data was not converted.
	case s.count(instance.isDown) > 0:
		return step{action: refuse, reason: fmt.Sprintf(
			"a downgrade to %s needs every member, so keep the image of %s while %s", s.targetVersion, newest, s.describeDown(instance.isDown))}
	case missingVoters:
		return step{action: refuse, reason: fmt.Sprintf(
			"a member of %s cannot join a cluster of %s: reach %d members with the image of %[2]s first", s.targetVersion, newest, s.desiredMembers)}
	case oldestStorage <= s.targetVersion:
		return awaitConversion(newest)
	}
	return step{action: enableDowngrade, version: s.targetVersion}
}

// awaitStorageVersion waits until etcd has converted its data after an upgrade, so that another upgrade is safe when
// this apply returns.
func awaitStorageVersion(s clusterState) step {
	oldest, _ := s.versionRange(func(inst instance) minorVersion { return inst.binaryVersion })
	format, _ := s.versionRange(func(inst instance) minorVersion { return inst.storageVersion })
	if s.targetVersion != 0 && oldest == s.targetVersion && format == s.targetVersion-1 && s.count(instance.isDown) == 0 {
		return awaitConversion(s.targetVersion)
	}
	return step{}
}

// awaitConversion waits for etcd to change its storage version, which takes a few seconds.
func awaitConversion(version minorVersion) step {
	return step{action: await, reason: "the members are converting their data to " + version.String()}
}

func refuseVersionSkip(from, via, to minorVersion) step {
	return step{action: refuse, reason: fmt.Sprintf("etcd cannot go from %s to %s at once: apply an image of %s first", from, to, via)}
}
