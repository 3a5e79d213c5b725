package codes

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
)

const rounds = 10

// A permutation turns consecutive numbers into codes that do not look it, and
// never two numbers into one code.
type permutation struct {
	format
	prf cipher.Block
}

func newPermutation(secret string, f format) permutation {
	key := sha256.Sum256([]byte(secret))
	prf, _ := aes.NewCipher(key[:]) // the key has a valid size
	return permutation{f, prf}
}

// code gives the first numbers all codes of the format's length, the next those
// of one character more, and so on.
func (p permutation) code(n uint64) string {
	length := p.length
	for ; n >= p.power(length); length++ {
		n -= p.power(length)
	}
	return p.write(0, p.shuffle(n, length), length)
}

// shuffle permutes the numbers of so many digits. It is a Feistel network on the
// two halves of the digits: a round adds to one half what depends only on the
// other, so each can be undone.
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
		left, right = right, (left+binary.BigEndian.Uint64(block)%leftSize)%leftSize
		leftSize, rightSize = rightSize, leftSize
	}
	return left*rightSize + right
}

func (p permutation) power(digits int) uint64 {
	n := uint64(1)
	for range digits {
		n *= uint64(len(p.alphabet))
	}
	return n
}
