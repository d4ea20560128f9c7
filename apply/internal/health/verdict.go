package health

import "fmt"

// Status is the health of an object, without the details.
type Status int

const (
	// Healthy means that the object does what its current spec asks for.
	Healthy Status = iota
	// Progressing means that the object is not healthy yet.
	Progressing
	// Failed means that the object has failed, as opposed to still rolling out.
	Failed
	// Unknown means that the health cannot be judged, so a wait would never end.
	Unknown
)

func (s Status) String() string {
	return [...]string{"Healthy", "Progressing", "Failed", "Unknown"}[s]
}

// Verdict is the health of one object.
type Verdict struct {
	Status Status
	// Message says why the object is not healthy. It quotes the object, so the caller masks it.
	Message string
	// Final marks a failure from which the object's controller will not recover by itself.
	Final bool
}

var (
	// healthy is the zero Verdict, so cmp.Or returns the first of several verdicts that is not healthy.
	healthy    = Verdict{Status: Healthy}
	unobserved = progressing("its controller has not seen the latest change")
	noStatus   = progressing("it has no status yet")
)

func progressing(format string, args ...any) Verdict {
	return Verdict{Status: Progressing, Message: fmt.Sprintf(format, args...)}
}

func unknown(format string, args ...any) Verdict {
	return Verdict{Status: Unknown, Message: fmt.Sprintf(format, args...)}
}
