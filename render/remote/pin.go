package remote

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
)

// Pin says which archive a [Reference] stands for.
type Pin struct {
	// Chart, Repo and Constraint are the reference's chart, repository and version, without credentials.
	Chart      string `json:"chart"`
	Repo       string `json:"repo,omitempty"`
	Constraint string `json:"constraint,omitempty"`
	// Version is empty for an archive that is named by its URL or its digest alone.
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest"`
}

// Pins fix the dependencies that a chart's folder lacks.
type Pins struct {
	List []Pin
	// Open lets a dependency have no pin. It then gets the newest version that it allows.
	Open bool
}

// IsRemote reports whether the reference has the form of one to a server. repo/name may also be a folder.
func (ref Reference) IsRemote() bool {
	return ref.Repo != "" || strings.Contains(ref.Chart, "://") ||
		strings.Count(ref.Chart, "/") == 1 && !filepath.IsAbs(ref.Chart) && !strings.HasPrefix(ref.Chart, ".")
}

// Pin returns the pin of the archive that was fetched for ref.
func (ref Reference) Pin(archive Archive) Pin {
	if ref.pinned != nil {
		return *ref.pinned
	}
	pin := ref.unresolved()
	pin.Version, pin.Digest = archive.Version, digest.FromBytes(archive.Data).String()
	return pin
}

func (ref Reference) unresolved() Pin {
	return Pin{Chart: Redacted(ref.Chart), Repo: Redacted(ref.Repo), Constraint: ref.Version}
}

// Fits reports whether the pin was made for that reference.
func (p Pin) Fits(ref Reference) bool {
	p.Version, p.Digest = "", ""
	return p == ref.unresolved()
}

// At returns the reference to the archive that a pin names.
func (ref Reference) At(pin Pin) Reference {
	ref.Version, ref.Digest, ref.pinned = pin.Version, pin.Digest, &pin
	return ref
}

// String gives the chart and the version that was asked for.
func (p Pin) String() string {
	words := strings.TrimSpace(p.Chart + " " + p.Constraint)
	if p.Repo != "" {
		words += " of " + p.Repo
	}
	return words
}

// MismatchError is returned for an archive that is not the one that a lock pins.
type MismatchError struct{ Version, Locked, Served string }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("the archive%s has the digest %s, but the lock has %s, so it was replaced on the server or on the way; "+
		"if you trust the new one, run `topoform lock --update`", strings.TrimRight(" "+e.Version, " "), e.Served, e.Locked)
}
