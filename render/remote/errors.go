package remote

import (
	"errors"
	"fmt"
	"strings"
)

// ErrNoRepository is returned for a chart that is not a URL, and does not name one of Helm's repositories.
var ErrNoRepository = errors.New("no such repository")

// Setting is a part of a [Reference] that the user can give.
type Setting int

// The settings that an [AccessError] may call for.
const (
	// Credentials are [Access.Username] and [Access.Password].
	Credentials Setting = iota + 1
	// CAFile is [Access.CAFile].
	CAFile
	// PlainHTTP is [Access.PlainHTTP].
	PlainHTTP
	// RepoURL is [Reference.Repo].
	RepoURL
)

// AccessError is a failure to reach a server which one more setting may resolve.
type AccessError struct {
	Err   error
	Needs Setting
}

func (e *AccessError) Error() string { return e.Err.Error() }
func (e *AccessError) Unwrap() error { return e.Err }

// MismatchError is returned for an archive whose digest differs from the one that a lock pins.
type MismatchError struct{ Version, Locked, Served string }

func (e *MismatchError) Error() string {
	archive := strings.TrimSpace("the archive " + e.Version)
	return fmt.Sprintf("%s has the digest %s, but the lock has %s, so it was replaced on the server or on the way", archive, e.Served, e.Locked)
}
