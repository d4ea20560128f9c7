package release

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/topoform/topoform/render"
)

// renderInputs is all that the last render depended on. While it holds, rendering again would give the same.
type renderInputs struct {
	// Digest covers chart, values, facts, the cluster's API and topoform itself. Empty matches nothing.
	Digest  string           `json:"digest,omitempty"`
	Lookups []recordedLookup `json:"lookups,omitempty"`
	// RenewAt is when a generated certificate falls due.
	RenewAt time.Time `json:"renewAt,omitzero"`
	// Warnings are the render's, which a run that skips it still shows.
	Warnings []string `json:"warnings,omitempty"`

	// Values is the digest of the values that are stored with the current revision, if any are.
	Values string `json:"values,omitempty"`
	// Unused has the paths of the values that nothing reads, of which the user has been warned.
	Unused []string `json:"unused,omitempty"`
	// Secrets are the decrypted values that live objects may hold. A later run has to mask them even once
	// their files have changed, or if it has no files.
	Secrets []string `json:"secrets,omitempty"`
}

func inputsDigest(prepared *Prepared, env render.Environment) string {
	spec, local := prepared.Spec, prepared.Digest()
	if local == "" {
		return ""
	}
	return hashOf([]any{buildID(), local, spec.Ignore, spec.Readiness(), spec.SkipCRDs, env.Helm, env.Facts, env.KubeVersion, env.APIVersions})
}

func (in renderInputs) hold(ctx context.Context, digest string, now time.Time, live *lookupCache) bool {
	return digest != "" && digest == in.Digest && (in.RenewAt.IsZero() || now.Before(in.RenewAt)) && live.answersMatch(ctx, in.Lookups)
}

// buildID identifies the code that renders. Without a version, only the executable itself can.
var buildID = sync.OnceValue(func() string {
	info, found := debug.ReadBuildInfo()
	if found && !strings.Contains(info.String(), "(devel)") && !strings.Contains(info.String(), "+dirty") {
		return info.String()
	}
	path, _ := os.Executable()
	file, err := os.Stat(path)
	if err != nil {
		return time.Now().String()
	}
	return fmt.Sprint(file.Size(), file.ModTime().UnixNano())
})

// hashOf returns "" for what cannot be encoded.
func hashOf(value any) string {
	hash := sha256.New()
	if json.NewEncoder(hash).Encode(value) != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
