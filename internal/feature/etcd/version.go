package etcd

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// minor is the 7 of etcd 3.7.4, or 0 where it is not known.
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

// span is the least and the greatest that is known of the members that answer.
func (s clusterState) versionRange(of func(instance) minorVersion) (least, greatest minorVersion) {
	for _, inst := range s.instances {
		if version := of(inst); inst.healthy && version != 0 {
			if greatest = max(greatest, version); least == 0 || version < least {
				least = version
			}
		}
	}
	return least, greatest
}

// changeVersion holds back every restart until the members' data suits the template's etcd. That reads the
// format of the minor version before it, and of none after it.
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
		// The format stays as it is if any member has been downgraded.
		return step{action: cancelDowngrade, reason: "etcd admits no member while it lasts"}
	case oldest <= s.targetVersion:
		return step{}
	case s.downgradeTo == s.targetVersion && newestStorage == s.targetVersion:
		return step{}
	case s.downgradeTo != 0:
		return awaitConversion(s.downgradeTo)
	case newestStorage == s.targetVersion && s.count(instance.isDown) > 0:
		return step{} // An upgrade that never reached every member.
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

// awaitStorageVersion ends an upgrade only once the next may begin.
func awaitStorageVersion(s clusterState) step {
	oldest, _ := s.versionRange(func(inst instance) minorVersion { return inst.binaryVersion })
	format, _ := s.versionRange(func(inst instance) minorVersion { return inst.storageVersion })
	if s.targetVersion != 0 && oldest == s.targetVersion && format == s.targetVersion-1 && s.count(instance.isDown) == 0 {
		return awaitConversion(s.targetVersion)
	}
	return step{}
}

// converting waits the few seconds in which etcd changes the format of its data.
func awaitConversion(version minorVersion) step {
	return step{action: await, reason: "the members are converting their data to " + version.String()}
}

func refuseVersionSkip(from, via, to minorVersion) step {
	return step{action: refuse, reason: fmt.Sprintf("etcd cannot go from %s to %s at once: apply an image of %s first", from, to, via)}
}
