package health

import "fmt"

// Status is how an object is doing.
type Status int

const (
	// Healthy is an object that does what its current spec asks for.
	Healthy Status = iota
	// Progressing is an object that is not there yet.
	Progressing
	// Failed is an object that is past merely rolling out.
	Failed
	// Unknown is an object that cannot be judged, so that waiting for it would be in vain.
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
	// healthy is the zero Verdict, so cmp.Or picks the first of several that is not.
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
