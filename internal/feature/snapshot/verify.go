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

// ErrUnusable is a snapshot that reading again will not mend.
var ErrUnusable = errors.New("the snapshot cannot be used")

// sector divides the size of any database.
const sector = 512

// Summary describes a sound snapshot.
type Summary struct {
	Bytes int64
	// Digest is the checksum that it ends with, in hex.
	Digest string
}

// verifier passes a snapshot on, and ends with io.EOF only if it is sound. etcd sends its database, and then the
// SHA-256 of that.
type verifier struct {
	content io.Reader
	// want is the digest that it must have, if that is known.
	want string

	bytes int64
	hash  hash.Hash
	// tail has the last bytes, which are not hashed until more follow.
	tail []byte
}

func newVerifier(content io.Reader, digest string) *verifier {
	return &verifier{content: content, want: digest, hash: sha256.New()}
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
	case v.bytes < sector || v.bytes%sector != sha256.Size:
		return n, fmt.Errorf("%w: its %d bytes end with no checksum, so it is cut off or is not from etcd's snapshot API", ErrUnusable, v.bytes)
	case !bytes.Equal(v.hash.Sum(nil), v.tail):
		return n, fmt.Errorf("%w: its checksum is wrong, so it is corrupt or cut off", ErrUnusable)
	case v.want != "" && v.summary().Digest != v.want:
		return n, fmt.Errorf("%w: another has taken its place", ErrUnusable)
	}
	return n, io.EOF
}

func (v *verifier) summary() Summary {
	return Summary{Bytes: v.bytes, Digest: hex.EncodeToString(v.tail)}
}
