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

const redisConns = 64

type Redis struct{ client io.Closer }

// ClientOf is also for those who keep something other than links in Redis. Neither a field nor a method
// names the client's type, or the compiler would build its 3,000 generic methods in every importer.
func ClientOf(r *Redis) redis.UniversalClient { return r.client.(redis.UniversalClient) }

// Close closes the connections.
func (r *Redis) Close() error { return r.client.Close() }

// A RedisConfig says where Redis is.
type RedisConfig struct {
	URL string
	// Mode is "single", which is the default, "sentinel" or "cluster".
	Mode string
	// TLS has the certificates for a URL with rediss://, and may be nil.
	TLS *tls.Config
}

// Open returns a client whose commands fail after the timeout, without a retry, or nil
// if there is no URL. It does not connect yet. Its errors never show the URL.
func (s RedisConfig) Open(timeout time.Duration) (*Redis, error) {
	open, known := map[string]func(time.Duration) (*Redis, error){
		"single": s.openSingle, "sentinel": s.openSentinel, "cluster": s.openCluster,
	}[cmp.Or(s.Mode, "single")]
	switch {
	case !known:
		return nil, fmt.Errorf("the Redis mode is single, sentinel or cluster, and not %.20q", s.Mode)
	case s.URL == "":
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
	o.PoolSize, o.TLSConfig = cmp.Or(o.PoolSize, redisConns), withCertificates(o.TLSConfig, s.TLS)
	return &Redis{redis.NewClient(o)}, nil
}

func (s RedisConfig) openSentinel(timeout time.Duration) (*Redis, error) {
	o, err := redis.ParseFailoverURL(s.URL)
	if err != nil || o.MasterName == "" {
		return nil, errors.New(
			"the Redis URL is malformed; for Sentinel, write it like redis://:password@one:26379?addr=two:26379&master_name=NAME",
		)
	}
	if o.Password == "" { // the URL's own is the sentinels', and mostly the same
		o.Username, o.Password = o.SentinelUsername, o.SentinelPassword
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
	o.PoolSize, o.TLSConfig = cmp.Or(o.PoolSize, redisConns), withCertificates(o.TLSConfig, s.TLS)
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
	o.PoolSize, o.TLSConfig = cmp.Or(o.PoolSize, redisConns), withCertificates(o.TLSConfig, s.TLS)
	// A dead master cannot say who has taken its place.
	o.ClusterStateReloadInterval = 2 * time.Second
	return &Redis{redis.NewClusterClient(o)}, nil
}

// withCertificates adds the operator's to what a URL or a DSN has asked for, which is nil
// for no TLS. Each server is checked against the name that it is dialled by.
func withCertificates(asked, own *tls.Config) *tls.Config {
	if asked != nil {
		asked = asked.Clone()
		asked.ServerName = ""
		if own != nil {
			asked.RootCAs = own.RootCAs
			asked.Certificates = own.Certificates
		}
	}
	return asked
}
