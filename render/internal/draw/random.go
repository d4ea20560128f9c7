package draw

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/crypto/bcrypt"
)

// Functions are Sprig's functions of the same names, remembered. Each is first given the site of its call.
// They cannot call Sprig's own, which take neither a seed nor a clock.
type Functions struct{ trail *Trail }

// Functions returns the functions that draw on this trail.
func (t *Trail) Functions() Functions { return Functions{t} }

const (
	digits  = "0123456789"
	letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

	// maxLength is the size of the largest Secret.
	maxLength = 1 << 20
)

var errTooLong = fmt.Errorf("the length is over the limit of %d", maxLength)

func (f Functions) text(site, function string, r recipe, text func(*rand.ChaCha8) (string, error)) (string, error) {
	r.make = func(chance *rand.ChaCha8) (value Value, err error) {
		value.Text, err = text(chance)
		return value, err
	}
	d, err := f.trail.draw(site, function, r)
	return d.Value.Text, err
}

func (f Functions) characters(site, function, alphabet string, length int) (string, error) {
	if length > maxLength {
		return "", errTooLong
	}
	return f.text(site, fmt.Sprint(function, " ", length), recipe{}, func(chance *rand.ChaCha8) (string, error) {
		return pick(chance, alphabet, length), nil
	})
}

func pick(chance *rand.ChaCha8, alphabet string, length int) string {
	text, random := make([]byte, max(length, 0)), rand.New(chance) //nolint:gosec // ChaCha8 is strong.
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

// RandAlphaNum draws letters and digits.
func (f Functions) RandAlphaNum(site string, length int) (string, error) {
	return f.characters(site, "randAlphaNum", letters+digits, length)
}

// RandAlpha draws letters.
func (f Functions) RandAlpha(site string, length int) (string, error) {
	return f.characters(site, "randAlpha", letters, length)
}

// RandNumeric draws digits.
func (f Functions) RandNumeric(site string, length int) (string, error) {
	return f.characters(site, "randNumeric", digits, length)
}

// RandAscii draws printable characters.
func (f Functions) RandAscii(site string, length int) (string, error) { //nolint:revive // Sprig's spelling.
	return f.characters(site, "randAscii", letters+digits+" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", length)
}

// RandBytes draws bytes, in base64.
func (f Functions) RandBytes(site string, length int) (string, error) {
	if length > maxLength {
		return "", errTooLong
	}
	return f.text(site, fmt.Sprint("randBytes ", length), recipe{}, func(chance *rand.ChaCha8) (string, error) {
		data := make([]byte, length)
		_, err := chance.Read(data)
		return base64.StdEncoding.EncodeToString(data), err
	})
}

// RandInt draws a number from low up to, but not including, high.
func (f Functions) RandInt(site string, low, high int) (number int, err error) {
	inRange := func(v Value) bool {
		_, err := fmt.Sscanln(v.Text, &number)
		return err == nil && low <= number && number < high
	}
	text, err := f.text(site, "randInt", recipe{holds: inRange, fits: inRange}, func(chance *rand.ChaCha8) (string, error) {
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

// Uuidv4 draws a UUID.
func (f Functions) Uuidv4(site string) (string, error) {
	return f.text(site, "uuidv4", recipe{}, func(chance *rand.ChaCha8) (string, error) {
		id, err := uuid.NewRandomFromReader(chance)
		return id.String(), err
	})
}

// Shuffle draws an order for the characters of text.
func (f Functions) Shuffle(site, text string) (string, error) {
	return f.text(site, "shuffle", recipe{input: Digest(text)}, func(chance *rand.ChaCha8) (string, error) {
		runes := []rune(text)
		rand.New(chance).Shuffle(len(runes), func(i, j int) { runes[i], runes[j] = runes[j], runes[i] }) //nolint:gosec // ChaCha8 is strong.
		return string(runes), nil
	})
}

// Bcrypt hashes a password.
func (f Functions) Bcrypt(site, password string) (string, error) {
	verifies := func(v Value) bool { return bcrypt.CompareHashAndPassword([]byte(v.Text), []byte(password)) == nil }
	return f.text(site, "bcrypt", recipe{kind: Salted, input: saltedInput(password), fits: verifies}, func(chance *rand.ChaCha8) (string, error) {
		// The library takes no salt from us, so a repeatable hash only looks like one.
		if f.trail.Ledger.seed != "" {
			return "$2a$10$" + pick(chance, letters+digits, 53), nil
		}
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
		if err != nil {
			return "failed to encrypt string with bcrypt: " + err.Error(), nil //nolint:nilerr // As Sprig does.
		}
		return string(hash), nil
	})
}

// Htpasswd returns a line of an htpasswd file.
func (f Functions) Htpasswd(site, user, password string) (string, error) {
	if strings.Contains(user, ":") {
		return "invalid username: " + user, nil
	}
	hash, err := f.Bcrypt(site+Item(user, nil), password)
	return user + ":" + hash, err
}

// EncryptAES encrypts text with AES-256 in CBC mode, after a random vector.
func (f Functions) EncryptAES(site, password, text string) (string, error) {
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
	encrypts := func(v Value) bool {
		vector := make([]byte, aes.BlockSize)
		data, _ := base64.StdEncoding.DecodeString(v.Text)
		copy(vector, data)
		again, _ := encrypt(vector)
		return again == v.Text
	}
	return f.text(site, "encryptAES", recipe{kind: Salted, input: saltedInput(password, text), fits: encrypts}, func(chance *rand.ChaCha8) (string, error) {
		vector := make([]byte, aes.BlockSize)
		_, _ = chance.Read(vector) // It never fails.
		return encrypt(vector)
	})
}
