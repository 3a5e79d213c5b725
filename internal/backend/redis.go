package backend

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/redis/go-redis/v9"
)

// redisConns is the size of the connection pool, unless the URL sets one.
const redisConns = 64

// A Redis is a connection pool to a single server, a Sentinel group or a cluster. [ClientOf] returns its client.
type Redis struct{ client io.Closer }

// ClientOf returns the go-redis client. It is a function because if a field or a method of [Redis] named the
// client's type, the compiler would build that type's 3,000 generic methods in every importing package.
func ClientOf(r *Redis) redis.UniversalClient { return r.client.(redis.UniversalClient) }

// Close closes the connections.
func (r *Redis) Close() error { return r.client.Close() }

// A RedisConfig says where Redis is.
type RedisConfig struct {
	URL string
	// Mode is "single", which is the default, "sentinel" or "cluster".
	Mode string
	// TLS holds the certificates to use if the URL starts with rediss://. It may be nil.
	TLS *tls.Config
}

// Open returns a client whose commands fail after the timeout, without a retry, or nil
// if there is no URL. It does not connect yet. Its errors never show the URL.
func (s RedisConfig) Open(timeout time.Duration) (*Redis, error) {
	var open func(time.Duration) (*Redis, error)
	switch s.Mode {
	case "", "single":
		open = s.openSingle
	case "sentinel":
		open = s.openSentinel
	case "cluster":
		open = s.openCluster
	default:
		return nil, fmt.Errorf("the Redis mode is single, sentinel or cluster, and not %.20q", s.Mode)
	}
	if s.URL == "" {
		return nil, nil
	}
	return open(timeout)
}

func (s RedisConfig) openSingle(timeout time.Duration) (*Redis, error) {
	o, err := redis.ParseURL(s.URL)
	if err != nil {
		return nil, errors.New(
			"the Redis URL is malformed; write it like redis://:password@host:6379/0, or name its mode",
		)
	}
	o.DialTimeout = timeout
	o.ReadTimeout = timeout
	o.WriteTimeout = timeout
	o.PoolTimeout = timeout
	o.ContextTimeoutEnabled = true
	o.MaxRetries = -1
	o.DialerRetries = 1
	o.Protocol = 2
	o.DisableIdentity = true
	o.PoolSize = cmp.Or(o.PoolSize, redisConns)
	o.TLSConfig = withCertificates(o.TLSConfig, s.TLS)
	return &Redis{redis.NewClient(o)}, nil
}

func (s RedisConfig) openSentinel(timeout time.Duration) (*Redis, error) {
	o, err := redis.ParseFailoverURL(s.URL)
	if err != nil || o.MasterName == "" {
		return nil, errors.New(
			"the Redis URL is malformed; for Sentinel, write it like redis://:password@one:26379?addr=two:26379&master_name=NAME",
		)
	}
	if o.Password == "" { // The URL's credentials are those of the sentinels, and the master's are usually the same.
		o.Username = o.SentinelUsername
		o.Password = o.SentinelPassword
	}
	o.DialTimeout = timeout
	o.ReadTimeout = timeout
	o.WriteTimeout = timeout
	o.PoolTimeout = timeout
	o.ContextTimeoutEnabled = true
	o.MaxRetries = -1
	o.DialerRetries = 1
	o.Protocol = 2
	o.DisableIdentity = true
	o.PoolSize = cmp.Or(o.PoolSize, redisConns)
	o.TLSConfig = withCertificates(o.TLSConfig, s.TLS)
	return &Redis{redis.NewFailoverClient(o)}, nil
}

func (s RedisConfig) openCluster(timeout time.Duration) (*Redis, error) {
	o, err := redis.ParseClusterURL(s.URL)
	if err != nil {
		return nil, errors.New(
			"the Redis URL is malformed; for a cluster, write it like redis://:password@one:6379?addr=two:6379",
		)
	}
	o.DialTimeout = timeout
	o.ReadTimeout = timeout
	o.WriteTimeout = timeout
	o.PoolTimeout = timeout
	o.ContextTimeoutEnabled = true
	o.MaxRetries = -1
	o.DialerRetries = 1
	o.Protocol = 2
	o.DisableIdentity = true
	o.PoolSize = cmp.Or(o.PoolSize, redisConns)
	o.TLSConfig = withCertificates(o.TLSConfig, s.TLS)
	// Poll for the topology, because a dead master cannot redirect clients to its replacement.
	o.ClusterStateReloadInterval = 2 * time.Second
	return &Redis{redis.NewClusterClient(o)}, nil
}

// withCertificates adds the operator's certificates to the TLS configuration from a URL or a DSN, which is nil if
// TLS is off. It clears the server name, so that each server is verified against the name that it is dialled by.
func withCertificates(fromURL, certificates *tls.Config) *tls.Config {
	if fromURL == nil {
		return nil
	}
	config := fromURL.Clone()
	config.ServerName = ""
	if certificates != nil {
		config.RootCAs = certificates.RootCAs
		config.Certificates = certificates.Certificates
	}
	return config
}
