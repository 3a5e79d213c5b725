package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Backends holds the connection flags for MySQL, Redis and NATS, other than their addresses.
type Backends struct {
	MySQLReplica     string `name:"mysql-replica" placeholder:"DSN" help:"A MySQL read replica, which serves statistics and the edges' cache misses instead of the primary."`
	MySQLConnections int    `name:"mysql-connections" default:"20" help:"The maximum number of connections to the MySQL primary. The same limit applies to a replica."`
	RedisMode        string `default:"single" enum:"single,sentinel,cluster" help:"How Redis is deployed: single, sentinel or cluster."`
	NATSCreds        string `name:"nats-creds" placeholder:"FILE" help:"A .creds file to authenticate to NATS with, instead of a password."`
	BackendTLS
}

// BackendTLS holds the flags for TLS connections to MySQL, Redis and NATS.
type BackendTLS struct {
	BackendCA   string `name:"backend-ca" placeholder:"FILE" help:"A PEM file of the certificate authorities to trust for MySQL, Redis, NATS and --join. By default the system's are trusted."`
	BackendCert string `placeholder:"FILE" help:"A client certificate for MySQL, Redis, NATS and --join."`
	BackendKey  string `placeholder:"FILE" help:"The private key of --backend-cert."`
}

// LoadTLS reads the certificate files. It returns nil if none of the flags is set.
func (f BackendTLS) LoadTLS() (*tls.Config, error) {
	if f == (BackendTLS{}) {
		return nil, nil
	}
	cfg := new(tls.Config)
	if f.BackendCA != "" {
		text, err := os.ReadFile(f.BackendCA)
		if err != nil {
			return nil, fmt.Errorf("--backend-ca: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(text) {
			return nil, errors.New("--backend-ca: it has no certificate in PEM")
		}
	}
	if f.BackendCert != "" || f.BackendKey != "" {
		pair, err := tls.LoadX509KeyPair(f.BackendCert, f.BackendKey)
		if err != nil {
			return nil, fmt.Errorf("--backend-cert and --backend-key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}
