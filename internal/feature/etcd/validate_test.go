package etcd

import (
	"fmt"
	"strings"
	"testing"
)

func TestValidateChange(t *testing.T) {
	image := func(name string) memberSettings { return memberSettings{image: name, version: imageMinorVersion(name)} }
	lostQuorum := func(s *clusterState) { s.quorum, s.recordedVersion = false, 6 }
	rotated := memberSettings{signingCA: "0002:new", trustedCAs: []string{"0001:old", "0002:new"}}
	finished := memberSettings{signingCA: "0002:new", trustedCAs: []string{"0002:new"}}
	shows := func(issuer string) func(*clusterState) {
		return func(s *clusterState) { s.signingCA, s.instances[0].issuer = rotated.signingCA, issuer }
	}
	for name, c := range map[string]struct {
		edit     func(*clusterState)
		from, to memberSettings
		refusal  string
	}{
		"no tag":                      {nil, image("etcd:v3.6.1"), image("host:3.7/etcd@sha256:3.7"), "does not tell etcd's version"},
		"a tag with no version":       {nil, image("etcd:v3.6.1"), image("etcd:latest"), "does not tell etcd's version"},
		"a tag beside a digest":       {nil, image("etcd:v3.6.1"), image("etcd:v3.7.4@sha256:0"), ""},
		"no tag, as before":           {nil, image("etcd"), image("etcd"), ""},
		"a skip from no tag":          {nil, image("etcd"), image("etcd:v3.8.0"), "from 3.6 to 3.8 at once"},
		"nothing to protect yet":      {func(s *clusterState) { s.quorum, s.recordedPods = false, 0 }, image("etcd:v3.6.1"), image("etcd"), ""},
		"nothing left to protect":     {func(s *clusterState) { lostQuorum(s); s.instances[0].pod = podNoData }, image("etcd:v3.6.1"), image("etcd:v3.5.0"), ""},
		"no quorum, one up":           {lostQuorum, image("etcd:v3.6.1"), image("etcd:v3.7.4"), ""},
		"no quorum, a skip":           {lostQuorum, image("etcd:v3.6.1"), image("etcd:v3.8.0"), "from 3.6 to 3.8 at once"},
		"no quorum, a skip by halves": {lostQuorum, image("etcd:v3.7.4"), image("etcd:v3.8.0"), "from 3.6 to 3.8 at once"},
		"no quorum, a downgrade":      {lostQuorum, image("etcd:v3.6.1"), image("etcd:v3.5.0"), "needs every member"},
		"no quorum, back to what ran": {lostQuorum, image("etcd:v3.7.4"), image("etcd:v3.6.1"), ""},
		"out of reach, a downgrade":   {func(s *clusterState) { s.quorum, s.unreachable = false, true }, image("etcd:v3.6.1"), image("etcd:v3.5.0"), "needs every member"},
		"a CA that is still shown":    {shows("old"), rotated, finished, "e0 still shows a certificate"},
		"a CA that is not":            {shows("new"), rotated, finished, ""},
	} {
		s := parseState(1, "leader,3.6")
		if c.edit != nil {
			c.edit(&s)
		}
		if err := validateChange(s, c.from, c.to); (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: the error is %v, want %q", name, err, c.refusal)
		}
	}
}
