package certs

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const maxFileBytes = 1 << 20

// hostName is strict because a name is also used as the name of the file in which nginx finds the pair.
var hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9_][a-z0-9_.-]{0,240}$`)

// listFiles returns the files in a directory and its direct subdirectories, and a stamp that changes if any of them
// does.
func listFiles(dir string) (paths []string, stamp string, _ error) {
	var stamps strings.Builder
	var walk func(dir string, deeper bool) error
	walk = func(dir string, deeper bool) error {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			info, statErr := os.Stat(path)
			switch {
			case statErr != nil || strings.HasPrefix(entry.Name(), "."):
			case info.IsDir() && deeper:
				_ = walk(path, false) // Skip a subdirectory that cannot be read, such as lost+found.
			case info.Mode().IsRegular() && info.Size() <= maxFileBytes:
				paths = append(paths, path)
				fmt.Fprintln(&stamps, path, info.Size(), info.ModTime().UnixNano())
			}
		}
		return err
	}
	err := walk(dir, true)
	return paths, "files\n" + stamps.String(), err
}

// A chain holds the certificates of one file.
type chain struct {
	path string
	leaf *x509.Certificate
	text []byte
}

// readKeyPairs pairs certificates with private keys by their public keys, whatever the files are called.
// It returns the valid pairs even if it also returns an error.
func readKeyPairs(paths []string) (Set, error) {
	var (
		chains   []chain
		keys     = map[string][]byte{}
		failures []error
	)
	for _, path := range paths {
		rest, err := os.ReadFile(path)
		c := chain{path: path}
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if public := publicKeyOf(block); public != nil {
				keys[string(public)] = pem.EncodeToMemory(block)
			} else if block.Type == "CERTIFICATE" {
				if c.text == nil {
					c.leaf, err = x509.ParseCertificate(block.Bytes)
				}
				c.text = append(c.text, pem.EncodeToMemory(block)...)
			}
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", filepath.Base(path), err))
		} else if c.leaf != nil && len(c.leaf.DNSNames)+len(c.leaf.IPAddresses) > 0 {
			chains = append(chains, c)
		}
	}
	set := Set{}
	for _, c := range chains {
		if err := set.add(c, keys[string(c.leaf.RawSubjectPublicKeyInfo)]); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.path, err))
		}
	}
	if len(chains) == 0 {
		failures = append(failures, errors.New("no file has a certificate in PEM with a subject alternative name"))
	}
	return set, errors.Join(failures...)
}

func (s Set) add(c chain, key []byte) error {
	if key == nil {
		return errors.New("no file beside it has its key, in PEM and without a passphrase")
	}
	certificate, err := tls.X509KeyPair(c.text, key)
	if err != nil {
		return err
	}
	pair := &KeyPair{certificate, slices.Concat(c.text, key)}
	names := slices.Clone(c.leaf.DNSNames)
	for _, address := range c.leaf.IPAddresses {
		names = append(names, strings.ReplaceAll(address.String(), ":", "_"))
	}
	for _, name := range names {
		name = strings.ToLower(name)
		if hostName.MatchString(name) && pair.isBetterThan(s[name]) {
			s[name] = pair
		}
	}
	return nil
}

// isBetterThan reports whether p is preferable to other. A certificate that is already valid wins, and then the one
// that expires later. Of two copies of one certificate, the one with the longer chain wins.
func (p *KeyPair) isBetterThan(other *KeyPair) bool {
	now := time.Now()
	switch {
	case other == nil:
		return true
	case bytes.Equal(p.Leaf.Raw, other.Leaf.Raw):
		return len(p.PEM) > len(other.PEM)
	case p.Leaf.NotBefore.After(now) != other.Leaf.NotBefore.After(now):
		return other.Leaf.NotBefore.After(now)
	}
	return p.Leaf.NotAfter.After(other.Leaf.NotAfter)
}

// publicKeyOf returns the public key of a private key block, encoded as in a certificate, or nil for any other block.
func publicKeyOf(block *pem.Block) []byte {
	var (
		key any
		err error
	)
	switch block.Type {
	case "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	}
	signer, ok := key.(crypto.Signer)
	if err != nil || !ok {
		return nil
	}
	public, _ := x509.MarshalPKIXPublicKey(signer.Public()) // A key that was just parsed always encodes.
	return public
}
