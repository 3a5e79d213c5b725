package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Backends is the flags on how MySQL, Redis and NATS are reached, besides their addresses.
type Backends struct {
	MySQLReplica     string `name:"mysql-replica" placeholder:"DSN" help:"A replica, which takes statistics and edges' misses off the primary."`
	MySQLConnections int    `name:"mysql-connections" default:"20" help:"The most connections to the primary, and as many to a replica."`
	RedisMode        string `default:"single" enum:"single,sentinel,cluster" help:"single, sentinel or cluster."`
	NATSCreds        string `name:"nats-creds" placeholder:"FILE" help:"A .creds file for NATS, in place of a password."`
	BackendTLS
}

// BackendTLS is the flags for those of them that are reached over TLS.
type BackendTLS struct {
	BackendCA   string `name:"backend-ca" placeholder:"FILE" help:"The authorities that sign the certificates of MySQL, Redis and NATS, in PEM (the system's)."`
	BackendCert string `placeholder:"FILE" help:"A certificate to show them."`
	BackendKey  string `placeholder:"FILE" help:"Its key."`
}

// Load returns nil if none of the flags is set.
func (f BackendTLS) Load() (*tls.Config, error) {
	if f == (BackendTLS{}) {
		return nil, nil
	}
	cfg := new(tls.Config)
	if f.BackendCA != "" {
		text, err := os.ReadFile(f.BackendCA)
		if cfg.RootCAs = x509.NewCertPool(); err == nil && !cfg.RootCAs.AppendCertsFromPEM(text) {
			err = errors.New("it has no certificate in PEM")
		}
		if err != nil {
			return nil, fmt.Errorf("--backend-ca: %w", err)
		}
	}
	if f.BackendCert+f.BackendKey != "" {
		pair, err := tls.LoadX509KeyPair(f.BackendCert, f.BackendKey)
		if err != nil {
			return nil, fmt.Errorf("--backend-cert and --backend-key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}
