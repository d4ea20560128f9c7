package generated

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	cryptorand "crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/client-go/util/keyutil"

	"github.com/topoform/topoform/render/internal/engine"
)

// genPrivateKey generates a key of the type rsa, dsa, ecdsa or ed25519.
func (f functions) genPrivateKey(site engine.Site, keyType string) (string, error) {
	keyType = cmp.Or(keyType, "rsa")
	isKey := func(v Content) bool { block, _ := pem.Decode([]byte(v.Text)); return block != nil }
	return f.generateText(f.stack.Call(site), "genPrivateKey "+keyType, recipe{kind: rootOfTrust, couldProduce: isKey}, func(rng *rand.ChaCha8) (string, error) {
		if keyType == "rsa" || f.seed != "" {
			return encodeKey(f.newKey(rng, 4096))
		}
		return sprig.GenericFuncMap()["genPrivateKey"].(func(string) string)(keyType), nil
	})
}

// newKey returns an RSA key. rsa.GenerateKey cannot be seeded, so a repeatable key is Ed25519.
func (g *Generator) newKey(rng *rand.ChaCha8, bits int) crypto.Signer {
	if g.seed == "" {
		return rsaKeys.take(bits)
	}
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rng.Read(seed) // It never fails.
	return ed25519.NewKeyFromSeed(seed)
}

// rsaKeyPool generates RSA keys on several cores at once. The search for primes takes longer than the rest of a render
// and its duration varies widely, so the first of several searches ends sooner. A chart that needs one key usually
// needs the others too.
type rsaKeyPool struct {
	mutex  sync.Mutex
	bySize map[int]chan *rsa.PrivateKey
}

// rsaKeys is shared by all renders, so that one release's spare key goes to the next. No key is handed out twice.
var rsaKeys rsaKeyPool

// take starts one search, and returns the first key that any search finds.
func (k *rsaKeyPool) take(bits int) *rsa.PrivateKey {
	found := k.keysOfSize(bits)
	go searchRSAKey(bits, found)
	return <-found
}

// keysOfSize returns the channel that searches send to. On first use it starts the spare searches for the other cores.
func (k *rsaKeyPool) keysOfSize(bits int) chan *rsa.PrivateKey {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.bySize == nil {
		k.bySize = map[int]chan *rsa.PrivateKey{}
	}
	if k.bySize[bits] == nil {
		spares := min(runtime.GOMAXPROCS(0), 4) - 1
		k.bySize[bits] = make(chan *rsa.PrivateKey, spares)
		for range spares {
			go searchRSAKey(bits, k.bySize[bits])
		}
	}
	return k.bySize[bits]
}

func searchRSAKey(bits int, found chan<- *rsa.PrivateKey) {
	key, _ := rsa.GenerateKey(cryptorand.Reader, bits) // It fails only for a size under 1024.
	found <- key
}

// encodeKey uses the same PEM formats as Sprig.
func encodeKey(key crypto.Signer) (string, error) {
	switch key.(type) {
	case *rsa.PrivateKey, *ecdsa.PrivateKey:
		encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
		return string(encoded), err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: der})), err
}

func parseKey(text string) (crypto.Signer, error) {
	key, _ := keyutil.ParsePrivateKeyPEM([]byte(text))
	if signer, signs := key.(crypto.Signer); signs {
		return signer, nil
	}
	return nil, errors.New("the private key is not RSA, ECDSA or Ed25519 in PEM")
}

// keyMatches reports whether key is the private key of the certificate.
func keyMatches(key crypto.Signer, certificate *x509.Certificate) bool {
	public, canCompare := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return canCompare && public.Equal(certificate.PublicKey)
}
