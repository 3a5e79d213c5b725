package nginx

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/edgelink/edgelink/internal/certs"
)

// SetCertificates writes a file for each name where lua/edgelink/tls.lua looks for it, and removes the others. New
// connections use the new certificates at once, and open connections are not interrupted.
func (p *Process) SetCertificates(set certs.Set) error {
	dir := p.path("tls")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, pair := range set {
		path := filepath.Join(dir, name+".pem")
		existing, _ := os.ReadFile(path) // A file that cannot be read is replaced.
		if bytes.Equal(existing, pair.PEM) {
			continue
		}
		if err := p.replaceCertificate(path, pair.PEM); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if set[strings.TrimSuffix(entry.Name(), ".pem")] != nil {
			continue
		}
		if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return p.account.allowTree(dir) // Unchanged files may have been written for another account.
}

// replaceCertificate replaces a file atomically. The workers can read the new file before it is renamed into place.
func (p *Process) replaceCertificate(path string, pem []byte) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // The next SetCertificates removes any temporary file that is left.
	if _, err := file.Write(pem); err != nil {
		return err
	}
	if err := p.account.allow(permRead, file.Name()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
