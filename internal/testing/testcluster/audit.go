package testcluster

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"
)

// auditPolicy logs each request once: a watch as it starts, any other as it ends.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, users: ["system:apiserver", "system:anonymous", "system:kube-controller-manager", "system:kube-scheduler"]}
  - {level: Metadata, verbs: [watch], omitStages: [ResponseComplete]}
  - {level: Metadata, omitStages: [ResponseStarted]}
`

// markerPath is the prefix of the marker requests that tell Audit when the log has caught up.
const markerPath = "/version?audit="

// Request is one entry of the audit log.
type Request struct {
	User, UserAgent string
	// Verb is as in RBAC. Server-side apply is a patch.
	Verb                                   string
	Resource, Subresource, Namespace, Name string
	URI                                    string
	DryRun                                 bool
	Code                                   int
}

// Writes reports whether the request asked for a change, and was no dry run.
func (r Request) Writes() bool {
	return !r.DryRun && slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

func (r Request) String() string {
	return r.Verb + " " + r.URI
}

// Audit returns every request so far, except the control plane's own. The list only grows, so the requests of one step
// are c.Audit(t)[before:]. On a shared cluster, filter them by user or by namespace.
func (c *Cluster) Audit(t testing.TB) []Request {
	t.Helper()
	requests, err := c.Requests(t.Context())
	check(t, err)
	return requests
}

// Requests is [Cluster.Audit] outside a test.
func (c *Cluster) Requests(ctx context.Context) (requests []Request, err error) {
	marker := markerPath + rand.String(12)
	if err := c.Client.Typed.Discovery().RESTClient().Get().RequestURI(marker).Do(ctx).Error(); err != nil {
		return nil, err
	}
	err = await(func(context.Context) (err error) {
		requests, err = c.audit.readThrough(marker)
		return err
	})
	return requests, err
}

type auditLog struct {
	path string

	mutex    sync.Mutex
	offset   int64
	requests []Request
	markers  []string
}

func (l *auditLog) readThrough(marker string) ([]Request, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return nil, err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			break // An incomplete line is read again next time.
		}
		l.offset += int64(len(line))
		l.add(line)
	}
	if !slices.Contains(l.markers, marker) {
		return nil, errors.New("the audit log is behind")
	}
	return slices.Clone(l.requests), nil
}

func (l *auditLog) add(line []byte) {
	var event struct {
		Verb, RequestURI, UserAgent string
		User                        struct{ Username string }
		ObjectRef                   struct{ Resource, Subresource, Namespace, Name string }
		ResponseStatus              struct{ Code int }
	}
	if json.Unmarshal(line, &event) != nil {
		return // The line was truncated when the apiserver was killed.
	}
	if strings.HasPrefix(event.RequestURI, markerPath) {
		l.markers = append(l.markers, event.RequestURI)
		return
	}
	ref := event.ObjectRef
	l.requests = append(l.requests, Request{
		User: event.User.Username, UserAgent: event.UserAgent, Verb: event.Verb,
		Resource: ref.Resource, Subresource: ref.Subresource, Namespace: ref.Namespace, Name: ref.Name,
		URI: event.RequestURI, DryRun: strings.Contains(event.RequestURI, "dryRun="), Code: event.ResponseStatus.Code,
	})
}
