package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
)

// ErrUnusable marks a snapshot that is truncated, corrupt or replaced, so that reading it again will not help.
var ErrUnusable = errors.New("the snapshot cannot be used")

// sectorSize divides the size of every etcd database, which is how a trailing checksum can be recognized.
const sectorSize = 512

// Summary describes a verified snapshot.
type Summary struct {
	Bytes int64
	// Digest is the snapshot's trailing SHA-256 checksum, in hexadecimal.
	Digest string
}

// verifier is a reader that passes a snapshot through, and ends with io.EOF only if the snapshot is intact. A snapshot
// is etcd's database followed by the SHA-256 of that database.
type verifier struct {
	content io.Reader
	// wantDigest is the expected digest, or empty if any is accepted.
	wantDigest string

	bytes int64
	hash  hash.Hash
	// tail holds the last bytes read. They may be the checksum, so they are hashed only once more bytes follow.
	tail []byte
}

func newVerifier(content io.Reader, digest string) *verifier {
	return &verifier{content: content, wantDigest: digest, hash: sha256.New()}
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.content.Read(p)
	v.bytes += int64(n)
	v.tail = append(v.tail, p[:n]...)
	if excess := len(v.tail) - sha256.Size; excess > 0 {
		v.hash.Write(v.tail[:excess])
		v.tail = v.tail[:copy(v.tail, v.tail[excess:])]
	}
	if err != io.EOF {
		return n, err
	}
	switch {
	case v.bytes < sectorSize || v.bytes%sectorSize != sha256.Size:
		return n, fmt.Errorf("%w: its %d bytes end with no checksum, so it is cut off or is not from etcd's snapshot API", ErrUnusable, v.bytes)
	case !bytes.Equal(v.hash.Sum(nil), v.tail):
		return n, fmt.Errorf("%w: its checksum is wrong, so it is corrupt or cut off", ErrUnusable)
	case v.wantDigest != "" && v.summary().Digest != v.wantDigest:
		return n, fmt.Errorf("%w: another has taken its place", ErrUnusable)
	}
	return n, io.EOF
}

func (v *verifier) summary() Summary {
	return Summary{Bytes: v.bytes, Digest: hex.EncodeToString(v.tail)}
}
