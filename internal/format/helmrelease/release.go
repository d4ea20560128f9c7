// Package helmrelease reads the Secrets in which Helm 3 and Helm 4 keep their releases. It never writes them.
package helmrelease

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// The statuses that matter here. Helm's others are failed, uninstalling and three kinds of pending.
const (
	Deployed    = "deployed"
	superseded  = "superseded"
	uninstalled = "uninstalled"
)

// maxDecodedSize limits how much a Secret may decompress to, as a guard against gzip bombs.
const maxDecodedSize = 256 << 20

// Release is what Helm has on the cluster under one name.
type Release struct {
	Name      string
	Namespace string
	// Revision and Status describe the newest revision, even if it failed.
	Revision int
	Status   string

	// Chart, Values, Manifest and LastDeployed are the last deployed revision's, or the newest's if
	// none was deployed. Values are those that the user gave, with each number a [json.Number].
	Chart        Chart
	Values       map[string]any
	Manifest     string
	LastDeployed time.Time
	// ByHelm4 says that Helm 4 has rendered that revision.
	ByHelm4 bool

	// LaterManifests holds the manifests of the failed or pending revisions since then. Any of their objects may exist.
	LaterManifests []string
}

// storedRevision is one revision as Helm stores it.
type storedRevision struct {
	Info struct {
		// This is a string because Helm writes "" for a missing time, which time.Time cannot parse.
		LastDeployed string `json:"last_deployed"`
		Description  string `json:"description"`
	} `json:"info"`
	Chart    Chart          `json:"chart"`
	Config   map[string]any `json:"config"`
	Manifest string         `json:"manifest"`
	// Only Helm 4 writes this.
	ApplyMethod string `json:"apply_method"`
}

// decode unpacks base64 of gzipped JSON, which is inside the Secret's own base64.
func decode(data []byte) (*storedRevision, error) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
	if err != nil {
		return nil, fmt.Errorf("not a Helm release: %w", err)
	}
	stored := &storedRevision{}
	decoder := json.NewDecoder(io.LimitReader(unzipped, maxDecodedSize))
	decoder.UseNumber()
	if err := decoder.Decode(stored); err != nil {
		return nil, fmt.Errorf("not a Helm release: %w", err)
	}
	return stored, nil
}
