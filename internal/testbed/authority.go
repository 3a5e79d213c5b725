package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// An Authority is a certificate authority for tests. Its certificates are valid for a month.
type Authority struct {
	// File is the path of the authority's own certificate, and Pool contains that certificate.
	File string
	Pool *x509.CertPool

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority creates an authority and writes its certificate into dir.
func NewAuthority(dir string) (_ *Authority, err error) {
	a := &Authority{File: filepath.Join(dir, "authority.pem"), Pool: x509.NewCertPool()}
	a.certificate, a.key, err = a.sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	if err != nil {
		return nil, err
	}
	a.Pool.AddCert(a.certificate)
	return a, writePEM(a.File, "CERTIFICATE", a.certificate.Raw)
}

// Issue writes a certificate and its key. The certificate has the common name, and is valid for hosts and 127.0.0.1.
func (a *Authority) Issue(certFile, keyFile, name string, hosts ...string) error {
	certificate, key, err := a.sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    hosts,
		IPAddresses: []net.IP{{127, 0, 0, 1}},
	})
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := writePEM(certFile, "CERTIFICATE", certificate.Raw); err != nil {
		return err
	}
	return writePEM(keyFile, "PRIVATE KEY", der)
}

// sign creates a key and its certificate. The first certificate, the authority's own, is self-signed.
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
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
