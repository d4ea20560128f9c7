package mask

import (
	"crypto/sha256"
	"fmt"

	"github.com/topoform/topoform/manifest"
)

// Fingerprint identifies what a [Masker] hides. Two maskers with the same fingerprint give the same results.
type Fingerprint [sha256.Size]byte

// FingerprintOf returns the fingerprint of the masker that [New] returns for the same arguments. It is much cheaper than
// masking, so it can be the key of a cache of masked objects.
//
// It has to cover everything that a masker learns from its arguments: the Secrets, the extra values, and the names of
// all other objects, which count as public.
func FingerprintOf(objects []*manifest.Object, extra ...string) Fingerprint {
	hash := sha256.New()
	for _, o := range objects {
		switch {
		case IsSecret(o):
			fmt.Fprintf(hash, "%#v\n", o.Object)
		case o != nil:
			fmt.Fprintf(hash, "%q %q %q\n", o.GetKind(), o.GetNamespace(), o.GetName())
		}
	}
	fmt.Fprintf(hash, "%q", extra)
	return Fingerprint(hash.Sum(nil))
}
