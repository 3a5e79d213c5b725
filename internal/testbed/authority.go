package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// An Authority signs certificates that are good for a month.
type Authority struct {
	// File has its own certificate, and so has Pool.
	File string
	Pool *x509.CertPool

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority keeps its certificate in a folder.
func NewAuthority(dir string) (_ *Authority, err error) {
	a := &Authority{File: filepath.Join(dir, "authority.pem"), Pool: x509.NewCertPool()}
	a.certificate, a.key, err = a.sign(
		&x509.Certificate{
			Subject:               pkix.Name{CommonName: "authority"},
			IsCA:                  true,
			BasicConstraintsValid: true,
			KeyUsage:              x509.KeyUsageCertSign,
		},
	)
	if err != nil {
		return nil, err
	}
	a.Pool.AddCert(a.certificate)
	return a, writePEM(a.File, "CERTIFICATE", a.certificate.Raw)
}

// Issue writes a certificate and its key, for hosts and for 127.0.0.1, under a common name.
func (a *Authority) Issue(certFile, keyFile, name string, hosts ...string) error {
	certificate, key, err := a.sign(
		&x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: hosts, IPAddresses: []net.IP{{127, 0, 0, 1}}},
	)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return errors.Join(err, writePEM(certFile, "CERTIFICATE", certificate.Raw), writePEM(keyFile, "PRIVATE KEY", der))
}

func (a *Authority) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	parent := a.certificate
	signer := a.key
	if parent == nil {
		parent = template
		signer = key
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().AddDate(0, 1, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return certificate, key, err
}

func writePEM(path, kind string, der []byte) error {
	return errors.Join(
		os.MkdirAll(filepath.Dir(path), 0o700),
		os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600),
	)
}
