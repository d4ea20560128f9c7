package apierr

import "strings"

// Explain rewords the apiserver's error for an object that does not fit its schema, and returns any other error
// unchanged. The result wraps err, whose original message may quote the whole object.
func Explain(err error) error {
	if causes := validationCauses(err); len(causes) == 1 && causes[0].Field == "patch" {
		parts := strings.Split(causes[0].Message, `}": `)
		return &explainedError{parts[len(parts)-1], err}
	}
	if faults := typingErrors(err); len(faults) > 0 {
		return &explainedError{strings.ReplaceAll(strings.Join(faults, "; "), undeclared, ": unknown field"), err}
	}
	return err
}

type explainedError struct {
	message string
	cause   error
}

func (e *explainedError) Error() string { return e.message }
func (e *explainedError) Unwrap() error { return e.cause }
