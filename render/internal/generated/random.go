package generated

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"text/template"

	"github.com/google/uuid"
	"golang.org/x/crypto/bcrypt"

	"github.com/topoform/topoform/render/internal/engine"
)

// functions are Sprig's functions of the same names, remembered. They cannot call Sprig's own, which take
// neither a seed nor a clock.
type functions struct {
	*Generator
	stack *engine.CallStack
}

// Functions returns the random functions for one run of the engine.
func (g *Generator) Functions(stack *engine.CallStack) template.FuncMap {
	f := functions{g, stack}
	return template.FuncMap{
		"randAlphaNum": f.randAlphaNum, "randAlpha": f.randAlpha, "randNumeric": f.randNumeric, "randAscii": f.randASCII,
		"randBytes": f.randBytes, "randInt": f.randInt, "uuidv4": f.uuidv4, "shuffle": f.shuffle,
		"bcrypt": f.bcrypt, "htpasswd": f.htpasswd, "encryptAES": f.encryptAES,
		"genPrivateKey": f.genPrivateKey, "genCA": f.genCA, "genCAWithKey": f.genCAWithKey,
		"genSelfSignedCert": f.genSelfSignedCert, "genSelfSignedCertWithKey": f.genSelfSignedCertWithKey,
		"genSignedCert": f.genSignedCert, "genSignedCertWithKey": f.genSignedCertWithKey,
	}
}

const (
	digits  = "0123456789"
	letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

	// maxLength is the size of the largest Secret.
	maxLength = 1 << 20
)

var errTooLong = fmt.Errorf("the length is over the limit of %d", maxLength)

func (f functions) text(call engine.Call, function string, r recipe, text func(*rand.ChaCha8) (string, error)) (string, error) {
	r.make = func(chance *rand.ChaCha8) (content Content, err error) {
		content.Text, err = text(chance)
		return content, err
	}
	d, err := f.fill(f.newDraw(call, function), func(Content) recipe { return r })
	if err != nil {
		return "", err
	}
	return d.Text, nil
}

func (f functions) characters(site engine.Site, function, alphabet string, length int) (string, error) {
	if length > maxLength {
		return "", errTooLong
	}
	return f.text(f.stack.Call(site), fmt.Sprint(function, " ", length), recipe{}, func(chance *rand.ChaCha8) (string, error) {
		return pick(chance, alphabet, length), nil
	})
}

func pick(chance *rand.ChaCha8, alphabet string, length int) string {
	text, numbers := make([]byte, max(length, 0)), rand.New(chance) //nolint:gosec // ChaCha8 is strong.
	for i := range text {
		text[i] = alphabet[numbers.IntN(len(alphabet))]
	}
	return string(text)
}

// randAlphaNum draws letters and digits.
func (f functions) randAlphaNum(site engine.Site, length int) (string, error) {
	return f.characters(site, "randAlphaNum", letters+digits, length)
}

// randAlpha draws letters.
func (f functions) randAlpha(site engine.Site, length int) (string, error) {
	return f.characters(site, "randAlpha", letters, length)
}

// randNumeric draws digits.
func (f functions) randNumeric(site engine.Site, length int) (string, error) {
	return f.characters(site, "randNumeric", digits, length)
}

// randASCII draws printable characters. A probe keeps to those that cannot break the YAML around them.
func (f functions) randASCII(site engine.Site, length int) (string, error) {
	if f.seed == probeSeed && !f.withSymbols {
		return f.characters(site, "randAscii", letters+digits, length)
	}
	return f.characters(site, "randAscii", letters+digits+" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", length)
}

// randBytes draws bytes, in base64.
func (f functions) randBytes(site engine.Site, length int) (string, error) {
	if length > maxLength {
		return "", errTooLong
	}
	return f.text(f.stack.Call(site), fmt.Sprint("randBytes ", length), recipe{}, func(chance *rand.ChaCha8) (string, error) {
		data := make([]byte, length)
		_, err := chance.Read(data)
		return base64.StdEncoding.EncodeToString(data), err
	})
}

// randInt draws a number from low up to, but not including, high.
func (f functions) randInt(site engine.Site, low, high int) (number int, err error) {
	inRange := func(v Content) bool {
		_, err := fmt.Sscanln(v.Text, &number)
		return err == nil && low <= number && number < high
	}
	text, err := f.text(f.stack.Call(site), "randInt", recipe{holds: inRange, fits: inRange}, func(chance *rand.ChaCha8) (string, error) {
		if high <= low {
			return "", errors.New("the range is empty")
		}
		return fmt.Sprint(low + rand.New(chance).IntN(high-low)), nil //nolint:gosec // ChaCha8 is strong.
	})
	if err == nil {
		_, err = fmt.Sscanln(text, &number)
	}
	return number, err
}

// uuidv4 draws a UUID.
func (f functions) uuidv4(site engine.Site) (string, error) {
	return f.text(f.stack.Call(site), "uuidv4", recipe{}, func(chance *rand.ChaCha8) (string, error) {
		id, err := uuid.NewRandomFromReader(chance)
		return id.String(), err
	})
}

// shuffle draws an order for the characters of text.
func (f functions) shuffle(site engine.Site, text string) (string, error) {
	return f.text(f.stack.Call(site), "shuffle", recipe{input: text, inputDigest: digest(text)}, func(chance *rand.ChaCha8) (string, error) {
		runes := []rune(text)
		rand.New(chance).Shuffle(len(runes), func(i, j int) { runes[i], runes[j] = runes[j], runes[i] }) //nolint:gosec // ChaCha8 is strong.
		return string(runes), nil
	})
}

// bcrypt hashes a password.
func (f functions) bcrypt(site engine.Site, password string) (string, error) {
	return f.hash(f.stack.Call(site), password)
}

func (f functions) hash(call engine.Call, password string) (string, error) {
	verifies := func(v Content) bool { return bcrypt.CompareHashAndPassword([]byte(v.Text), []byte(password)) == nil }
	return f.text(call, "bcrypt", saltedRecipe(verifies, password), func(chance *rand.ChaCha8) (string, error) {
		// The library takes no salt from us, so a repeatable hash only looks like one.
		if f.seed != "" {
			return "$2a$10$" + pick(chance, letters+digits, 53), nil
		}
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
		if err != nil {
			return "failed to encrypt string with bcrypt: " + err.Error(), nil //nolint:nilerr // As Sprig does.
		}
		return string(hash), nil
	})
}

// htpasswd returns a line of an htpasswd file.
func (f functions) htpasswd(site engine.Site, user, password string) (string, error) {
	if strings.Contains(user, ":") {
		return "invalid username: " + user, nil
	}
	// The user counts as the item of a range, since each has a hash of their own.
	call := f.stack.Call(site)
	last := &call.Path[len(call.Path)-1]
	last.Turns = append(last.Turns, engine.Turn{Key: user, CurrentKey: user})
	hash, err := f.hash(call, password)
	return user + ":" + hash, err
}

// encryptAES encrypts text with AES-256 in CBC mode, after a random vector.
func (f functions) encryptAES(site engine.Site, password, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	encrypt := func(vector []byte) (string, error) {
		var key [32]byte
		copy(key[:], password)
		block, err := aes.NewCipher(key[:])
		if err != nil {
			return "", err
		}
		padding := aes.BlockSize - len(text)%aes.BlockSize
		data := append([]byte(text), bytes.Repeat([]byte{byte(padding)}, padding)...)
		cipher.NewCBCEncrypter(block, vector).CryptBlocks(data, data)
		return base64.StdEncoding.EncodeToString(append(vector, data...)), nil
	}
	encrypts := func(v Content) bool {
		vector := make([]byte, aes.BlockSize)
		data, _ := base64.StdEncoding.DecodeString(v.Text)
		copy(vector, data)
		again, _ := encrypt(vector)
		return again == v.Text
	}
	return f.text(f.stack.Call(site), "encryptAES", saltedRecipe(encrypts, password, text), func(chance *rand.ChaCha8) (string, error) {
		vector := make([]byte, aes.BlockSize)
		_, _ = chance.Read(vector) // It never fails.
		return encrypt(vector)
	})
}

const saltedPrefix = "salted:"

// saltedRecipe keeps the digest of each input apart, so that a rollback can tell which was generated.
func saltedRecipe(fits func(Content) bool, inputs ...string) recipe {
	digests := make([]string, len(inputs))
	for i, input := range inputs {
		digests[i] = digest(input)
	}
	return recipe{kind: salted, input: strings.Join(inputs, "\n"), inputDigest: saltedPrefix + strings.Join(digests, ","), fits: fits}
}

func saltedInputs(inputDigest string) []string {
	return strings.Split(strings.TrimPrefix(inputDigest, saltedPrefix), ",")
}
