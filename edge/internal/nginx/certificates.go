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
			if err := renameio.WriteFile(path, pair.PEM, 0o600, renameio.WithTempDir(dir)); err != nil {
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
	return err
}
