package nginx

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/edgelink/edgelink/internal/certs"
)

// SetCertificates leaves a file for each name where lua/edgelink/tls.lua looks for it. New
// connections get them at once, and the open ones go on.
func (p *Process) SetCertificates(set certs.Set) error {
	dir := p.path("tls")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, pair := range set {
		path := filepath.Join(dir, name+".pem")
		if held, _ := os.ReadFile(path); !bytes.Equal(held, pair.PEM) {
			if err := p.replaceCertificate(path, pair.PEM); err != nil {
				return err
			}
		}
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if set[strings.TrimSuffix(entry.Name(), ".pem")] == nil && err == nil {
			err = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	if err != nil {
		return err
	}
	return p.account.allowTree(dir) // files that have not changed may be from a start under another account
}

// replaceCertificate lets the workers read the new file before it takes the old one's place.
func (p *Process) replaceCertificate(path string, pem []byte) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // the next renewal removes what is left
	if _, err := file.Write(pem); err != nil {
		return err
	}
	if err := p.account.allow(read, file.Name()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
