package apierr

import (
	"errors"
	"regexp"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	quoted = `"(?:\\.|[^"\\])*"`
	// forbiddenPrefix starts the messages of authorization and built-in admission, as in `pods "web" is forbidden: `.
	forbiddenPrefix = `^(?:\S+ (?:` + quoted + ` )?is )?forbidden: `
	undeclared      = ": field not declared in schema"
)

// These patterns match failures that only the message identifies. Most commands need none, so each is compiled on first
// use.
var (
	quotation = pattern(quoted)

	webhookDenial  = pattern(`^admission webhook ` + quoted + ` denied the request`)
	webhookDryRun  = pattern(`^admission webhook ` + quoted + ` does not support dry run$`)
	webhookCall    = pattern(`^Internal error occurred: failed calling webhook "`)
	conversionCall = pattern(`(?:^|: )conversion webhook for \S+, Kind=\w+ (?:failed|returned)`)
	policyDenial   = pattern(`^ValidatingAdmissionPolicy '([^']+)' (?:with binding '[^']+' )?denied request: `)

	missingRight      = pattern(forbiddenPrefix + `User ` + quoted + ` cannot \S+ (?:resource|path) "`)
	missingController = pattern(forbiddenPrefix + `(?:error looking up service account |status unknown for quota: )`)

	untypedPatch = pattern(`^failed to create typed patch object \(.*?, Kind=\w*\): (?:errors:\n  )?`)
	// Each error is one line, except that a value of the wrong type is printed in braces, unquoted, and may span lines.
	typingError = pattern(`(?m)\S.*?, got &\S*?\{(?s:.*?)\}$|\S.*`)
	untypedLive = pattern(`^failed to create typed live object \(`)
	// Server-side apply converts the live and the merged object to the version of each entry in managedFields.
	untypedVersion = pattern(`^(?:failed [a-z ]+(?: \S+)?: )*(?:errors:\n  )?\.[^\n]*?(?:` + undeclared + `|: expected \w+)`)

	undecodable = pattern(`^failed to convert new object \(.*?\) to proper version: unable to convert unstructured object `)
	tooLarge    = pattern(`^(?:etcdserver: request is too large|rpc error: code = ResourceExhausted desc = .*larger than max)`)
	allocated   = pattern(`: provided (?:IP|port) is already allocated$`)
	immutable   = pattern(`(?i)immutable|(?:may not|cannot) (?:change|be changed)|updates to |failed rule: (?:self ?== ?oldSelf|oldSelf ?== ?self)$`)
)

func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// withoutQuotedText empties the quoted strings in a message, so that a name or a value cannot match a pattern by
// accident.
func withoutQuotedText(message string) string {
	return quotation().ReplaceAllString(message, `""`)
}

// statusOf returns the Status in an apiserver's error, or an empty Status for any other error. Details is never nil.
func statusOf(err error) (status metav1.Status, answered bool) {
	var answer apierrors.APIStatus
	answered = errors.As(err, &answer)
	if answered {
		status = answer.Status()
	}
	if status.Details == nil {
		status.Details = &metav1.StatusDetails{}
	}
	return status, answered
}
