package etcd

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// minor is the 7 of etcd 3.7.4, or 0 where it is not known.
type minor int

var minorPattern = regexp.MustCompile(`^v?3\.(\d+)`)

func minorOf(version string) minor {
	match := minorPattern.FindStringSubmatch(version)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1])
	return minor(number)
}

func minorOfImage(image string) minor {
	named, _, _ := strings.Cut(path.Base(image), "@")
	_, tag, _ := strings.Cut(named, ":")
	return minorOf(tag)
}

func (m minor) String() string { return "3." + strconv.Itoa(int(m)) }

// span is the least and the greatest that is known of the members that answer.
func (s state) span(of func(seat) minor) (least, greatest minor) {
	for _, t := range s.seats {
		if version := of(t); t.healthy && version != 0 {
			if greatest = max(greatest, version); least == 0 || version < least {
				least = version
			}
		}
	}
	return least, greatest
}

// changeVersion holds back every restart until the members' data suits the template's etcd. That reads the
// format of the minor version before it, and of none after it.
func changeVersion(s state) step {
	oldest, newest := s.span(func(t seat) minor { return t.binary })
	oldestFormat, newestFormat := s.span(func(t seat) minor { return t.format })
	short := s.count(func(t seat) bool { return t.isVoter() && t.ordinal < s.want }) < s.want
	switch {
	case s.target == 0 || newest == 0:
		return step{}
	case s.target > oldest+1:
		return skipping(oldest, oldest+1, s.target)
	case s.target < newest-1:
		return skipping(newest, newest-1, s.target)
	case s.target > oldest && oldestFormat == oldest-1:
		return step{action: refuse, why: fmt.Sprintf(
			"the data still has the format of %s, which %s cannot read: apply an image of %s first", oldestFormat, s.target, oldest)}
	case s.downgradeTo != 0 && s.downgradeTo < s.target:
		return step{action: cancelDowngrade, why: "the image is of " + s.target.String()}
	case s.downgradeTo != 0 && short:
		// The format stays as it is if any member has been downgraded.
		return step{action: cancelDowngrade, why: "etcd admits no member while it lasts"}
	case oldest <= s.target:
		return step{}
	case s.downgradeTo == s.target && newestFormat == s.target:
		return step{}
	case s.downgradeTo != 0:
		return converting(s.downgradeTo)
	case newestFormat == s.target && s.count(seat.isDown) > 0:
		return step{} // An upgrade that never reached every member.
	case s.count(seat.isDown) > 0:
		return step{action: refuse, why: fmt.Sprintf(
			"a downgrade to %s needs every member, so keep the image of %s while %s", s.target, newest, s.troubles(seat.isDown))}
	case short:
		return step{action: refuse, why: fmt.Sprintf(
			"a member of %s cannot join a cluster of %s: reach %d members with the image of %[2]s first", s.target, newest, s.want)}
	case oldestFormat <= s.target:
		return converting(newest)
	}
	return step{action: enableDowngrade, version: s.target}
}

// awaitFormat ends an upgrade only once the next may begin.
func awaitFormat(s state) step {
	oldest, _ := s.span(func(t seat) minor { return t.binary })
	format, _ := s.span(func(t seat) minor { return t.format })
	if s.target != 0 && oldest == s.target && format == s.target-1 && s.count(seat.isDown) == 0 {
		return converting(s.target)
	}
	return step{}
}

// converting waits the few seconds in which etcd changes the format of its data.
func converting(version minor) step {
	return step{action: await, why: "the members are converting their data to " + version.String()}
}

func skipping(from, via, to minor) step {
	return step{action: refuse, why: fmt.Sprintf("etcd cannot go from %s to %s at once: apply an image of %s first", from, to, via)}
}
