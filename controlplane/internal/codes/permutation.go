package codes

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
)

const (
	alphabet  = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	base      = uint64(len(alphabet))
	minLength = 6
	rounds    = 10
)

// A permutation turns consecutive numbers into codes that do not look it, and
// never two numbers into one code.
type permutation struct{ prf cipher.Block }

func newPermutation(secret string) (permutation, error) {
	key := sha256.Sum256([]byte(secret))
	prf, err := aes.NewCipher(key[:])
	return permutation{prf}, err
}

// code maps the first 62^6 numbers to six characters, the next 62^7 to seven,
// and so on.
func (p permutation) code(n uint64) string {
	length := minLength
	for ; n >= power(length); length++ {
		n -= power(length)
	}
	n = p.shuffle(n, length)
	code := make([]byte, length)
	for i := length - 1; i >= 0; i-- {
		code[i], n = alphabet[n%base], n/base
	}
	return string(code)
}

// shuffle permutes [0, 62^length). It is a Feistel network on the two halves of
// the digits: a round adds to one half what depends only on the other, so each
// can be undone.
func (p permutation) shuffle(n uint64, length int) uint64 {
	leftSize, rightSize := power(length/2), power(length-length/2)
	left, right := n/rightSize, n%rightSize
	block := make([]byte, aes.BlockSize)
	for round := range rounds {
		binary.BigEndian.PutUint64(block, uint64(length<<8|round))
		binary.BigEndian.PutUint64(block[8:], right)
		p.prf.Encrypt(block, block)
		left, right = right, (left+binary.BigEndian.Uint64(block)%leftSize)%leftSize
		leftSize, rightSize = rightSize, leftSize
	}
	return left*rightSize + right
}

func power(digits int) uint64 {
	n := uint64(1)
	for range digits {
		n *= base
	}
	return n
}
