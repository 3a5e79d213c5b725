package codes

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
)

const rounds = 10

// A permutation maps consecutive numbers to codes that look random. It is format-preserving encryption,
// so two numbers never get the same code.
type permutation struct {
	format
	prf cipher.Block
}

func newPermutation(secret string, f format) permutation {
	key := sha256.Sum256([]byte(secret))
	prf, _ := aes.NewCipher(key[:]) // The key has a valid size.
	return permutation{f, prf}
}

// code returns the code of a number. The lowest numbers use up all codes of the format's length, the next
// ones those with one character more, and so on.
func (p permutation) code(n uint64) string {
	length := p.length
	for ; n >= p.power(length); length++ {
		n -= p.power(length)
	}
	return p.encode(0, p.shuffle(n, length), length)
}

// shuffle permutes the numbers that have length digits. It is a Feistel network on the two halves of the
// digits: each round adds to one half a value that depends only on the other, so each round is invertible.
func (p permutation) shuffle(n uint64, length int) uint64 {
	leftSize := p.power(length / 2)
	rightSize := p.power(length - length/2)
	left := n / rightSize
	right := n % rightSize
	block := make([]byte, aes.BlockSize)
	for round := range rounds {
		binary.BigEndian.PutUint64(block, uint64(length<<8|round))
		binary.BigEndian.PutUint64(block[8:], right)
		p.prf.Encrypt(block, block)
		left = (left + binary.BigEndian.Uint64(block)%leftSize) % leftSize
		left, right = right, left
		leftSize, rightSize = rightSize, leftSize
	}
	return left*rightSize + right
}

// power returns how many codes have the given number of digits.
func (p permutation) power(digits int) uint64 {
	n := uint64(1)
	for range digits {
		n *= uint64(len(p.alphabet))
	}
	return n
}
