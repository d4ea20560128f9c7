package apierr

import "strings"

// Explain rewords what the apiserver says of an object that does not fit its schema, and returns any other error as
// it is. The result wraps err, whose own message may quote the whole object.
func Explain(err error) error {
	if causes := validationCauses(err); len(causes) == 1 && causes[0].Field == "patch" {
		parts := strings.Split(causes[0].Message, `}": `)
		return &explained{parts[len(parts)-1], err}
	}
	if faults := typingFaults(err); len(faults) > 0 {
		return &explained{strings.ReplaceAll(strings.Join(faults, "; "), undeclared, ": unknown field"), err}
	}
	return err
}

type explained struct {
	message string
	answer  error
}

func (e *explained) Error() string { return e.message }
func (e *explained) Unwrap() error { return e.answer }
