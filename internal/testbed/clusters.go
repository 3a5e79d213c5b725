package testbed

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// A Cluster is servers that stand in for one another, and the URL of them all.
type Cluster struct {
	Nodes []*Server
	URL   string
}

const replication = "masterauth {secret}\nrepl-diskless-sync-delay 0\n"

// StartSentinel starts a master and a replica, which are the nodes, and three sentinels.
func (b *Bed) StartSentinel(ctx context.Context) (*Cluster, error) {
	master, err := b.StartRedisWith(ctx, "redis-1", replication)
	if err != nil {
		return nil, err
	}
	replica, err := b.StartRedisWith(ctx, "redis-2", replication+"replicaof 127.0.0.1 "+Port(master.Addr)+"\n")
	if err == nil {
		err = b.awaitRedis(ctx, replica, "master_link_status:up", "INFO")
	}
	var sentinels []*Server
	for i := 1; i <= 3 && err == nil; i++ {
		var s *Server
		s, err = b.startRedis(
			ctx,
			fmt.Sprint("sentinel-", i),
			"sentinel monitor links 127.0.0.1 "+Port(master.Addr)+" 2\nsentinel auth-pass links {secret}\n"+
				"sentinel down-after-milliseconds links 2000\nsentinel failover-timeout links 3000\n",
			"--sentinel",
		)
		sentinels = append(sentinels, s)
	}
	for _, s := range sentinels {
		if err == nil {
			err = b.awaitRedis(ctx, s, "slaves=1,sentinels=3", "INFO")
		}
	}
	if err != nil {
		return nil, err
	}
	return &Cluster{[]*Server{master, replica}, b.redisURL(sentinels) + "&master_name=links"}, nil
}

// StartRedisCluster starts three masters, which are the first nodes, and a replica of each.
func (b *Bed) StartRedisCluster(ctx context.Context) (*Cluster, error) {
	c := new(Cluster)
	create := []string{"--cluster", "create"}
	for i := 1; i <= 6; i++ {
		node, err := b.StartRedisWith(ctx, fmt.Sprint("redis-", i), replication+
			"cluster-enabled yes\ncluster-node-timeout 2000\ncluster-replica-validity-factor 0\ncluster-port "+Port(FreeAddr())+"\n")
		if err != nil {
			return nil, err
		}
		c.Nodes = append(c.Nodes, node)
		create = append(create, node.Addr)
	}
	cli := exec.CommandContext(ctx, "redis-cli", append(create, "--cluster-replicas", "1", "--cluster-yes")...)
	cli.Env = append(Environ(), "REDISCLI_AUTH="+b.Secret)
	if out, err := cli.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("make the cluster: %w\n%s", err, out)
	}
	var err error
	for i, node := range c.Nodes {
		if err == nil {
			err = b.awaitRedis(ctx, node, "cluster_state:ok", "CLUSTER", "INFO")
		}
		if err == nil && i >= 3 {
			err = b.awaitRedis(ctx, node, "master_link_status:up", "INFO")
		}
	}
	c.URL = b.redisURL(c.Nodes)
	return c, err
}

func (b *Bed) redisURL(servers []*Server) string {
	var others []string
	for _, s := range servers[1:] {
		others = append(others, "addr="+s.Addr)
	}
	return "redis://:" + b.Secret + "@" + servers[0].Addr + "?" + strings.Join(others, "&")
}

// awaitRedis returns when the answer to a command has some text.
func (b *Bed) awaitRedis(ctx context.Context, s *Server, text string, command ...any) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client := redis.NewClient(&redis.Options{Addr: s.Addr, Password: b.Secret, Protocol: 2})
	defer client.Close()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if answer, _ := client.Do(ctx, command...).Text(); strings.Contains(answer, text) {
			return nil
		}
	}
	return fmt.Errorf("%s never had %s:\n%s", s.Name, text, s.LogTail())
}

// StartNATSCluster starts three servers with JetStream, which are named as their processes.
func (b *Bed) StartNATSCluster(ctx context.Context) (*Cluster, error) {
	routes := []string{FreeAddr(), FreeAddr(), FreeAddr()}
	c := new(Cluster)
	var urls []string
	for i, route := range routes {
		name := fmt.Sprint("nats-", i+1)
		node, err := b.StartNATSWith(
			ctx,
			name,
			fmt.Sprintf("server_name: %s\ncluster { name: links, listen: %q, routes: [\"nats://%s\"] }\n",
				name, route, strings.Join(routes, `", "nats://`)),
		)
		if err != nil {
			return nil, err
		}
		c.Nodes = append(c.Nodes, node)
		urls = append(urls, node.URL)
	}
	c.URL = strings.Join(urls, ",")
	return c, nil
}
