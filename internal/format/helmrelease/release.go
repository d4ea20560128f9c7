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

// maxRecord bounds what a Secret of at most 1 MiB may unpack to.
const maxRecord = 256 << 20

// Release is what Helm has on the cluster under one name.
type Release struct {
	Name      string
	Namespace string
	// Revision and Status are the newest revision's, whatever became of it.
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

	// Unsettled holds the manifests of the other revisions since, any of whose objects may exist.
	Unsettled []string
}

// record is one revision as Helm stores it.
type record struct {
	Info struct {
		// Helm writes "" for no time, which time.Time refuses.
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
func decode(data []byte) (*record, error) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
	if err != nil {
		return nil, fmt.Errorf("not a Helm release: %w", err)
	}
	stored := &record{}
	decoder := json.NewDecoder(io.LimitReader(unzipped, maxRecord))
	decoder.UseNumber()
	if err := decoder.Decode(stored); err != nil {
		return nil, fmt.Errorf("not a Helm release: %w", err)
	}
	return stored, nil
}
