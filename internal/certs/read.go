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

// hostName is narrow, as nginx finds a pair in a file of that name.
var hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9_][a-z0-9_.-]{0,240}$`)

// list returns the files in a folder and in its folders, and a text that changes with any of them.
func list(dir string) (paths []string, stamp string, _ error) {
	var stamps strings.Builder
	var walk func(dir string, deeper bool) error
	walk = func(dir string, deeper bool) error {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch info, failure := os.Stat(path); {
			case failure != nil || strings.HasPrefix(entry.Name(), "."):
			case info.IsDir() && deeper:
				_ = walk(path, false) // such as lost+found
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

// A chain is the certificates of one file.
type chain struct {
	path string
	leaf *x509.Certificate
	text []byte
}

// read pairs certificates and keys by what they hold, whatever their files are called.
// It returns the good pairs also with an error.
func read(paths []string) (Set, error) {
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
		if name = strings.ToLower(name); hostName.MatchString(name) && pair.beats(s[name]) {
			s[name] = pair
		}
	}
	return nil
}

// beats prefers a certificate that has begun, then one that lasts longer, then one with its whole chain.
func (p *KeyPair) beats(other *KeyPair) bool {
	switch now := time.Now(); {
	case other == nil:
		return true
	case bytes.Equal(p.Leaf.Raw, other.Leaf.Raw):
		return len(p.PEM) > len(other.PEM)
	case p.Leaf.NotBefore.After(now) != other.Leaf.NotBefore.After(now):
		return other.Leaf.NotBefore.After(now)
	}
	return p.Leaf.NotAfter.After(other.Leaf.NotAfter)
}

// publicKeyOf returns that of a private key, as a certificate has it, and nil for any other block.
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
	public, _ := x509.MarshalPKIXPublicKey(signer.Public()) // it has just been parsed
	return public
}
