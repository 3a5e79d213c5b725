package testbed

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// A Cluster is a group of servers that can replace one another. URL lists the addresses that a client needs.
type Cluster struct {
	Nodes []*Server
	URL   string
}

const replicationConfig = "masterauth {secret}\nrepl-diskless-sync-delay 0\n"

// StartSentinel starts a Redis master, a replica and three sentinels. The cluster's nodes are the master and replica.
func (b *Bed) StartSentinel(ctx context.Context) (*Cluster, error) {
	master, err := b.StartRedisWith(ctx, "redis-1", replicationConfig)
	if err != nil {
		return nil, err
	}
	replica, err := b.StartRedisWith(ctx, "redis-2", replicationConfig+"replicaof 127.0.0.1 "+Port(master.Addr)+"\n")
	if err != nil {
		return nil, err
	}
	if err := b.awaitRedis(ctx, replica, "master_link_status:up", "INFO"); err != nil {
		return nil, err
	}
	config := fmt.Sprintf(`sentinel monitor links 127.0.0.1 %s 2
sentinel auth-pass links {secret}
sentinel down-after-milliseconds links 2000
sentinel failover-timeout links 3000
`, Port(master.Addr))
	var sentinels []*Server
	for i := 1; i <= 3; i++ {
		sentinel, err := b.startRedis(ctx, fmt.Sprint("sentinel-", i), config, "--sentinel")
		if err != nil {
			return nil, err
		}
		sentinels = append(sentinels, sentinel)
	}
	for _, sentinel := range sentinels {
		if err := b.awaitRedis(ctx, sentinel, "slaves=1,sentinels=3", "INFO"); err != nil {
			return nil, err
		}
	}
	return &Cluster{[]*Server{master, replica}, b.redisURL(sentinels) + "&master_name=links"}, nil
}

const redisClusterConfig = replicationConfig + `cluster-enabled yes
cluster-node-timeout 2000
cluster-replica-validity-factor 0
cluster-port %s
`

// StartRedisCluster starts three masters, which are the first three nodes, and a replica of each.
func (b *Bed) StartRedisCluster(ctx context.Context) (*Cluster, error) {
	c := new(Cluster)
	create := []string{"--cluster", "create"}
	for i := 1; i <= 6; i++ {
		config := fmt.Sprintf(redisClusterConfig, Port(FreeAddr()))
		node, err := b.StartRedisWith(ctx, fmt.Sprint("redis-", i), config)
		if err != nil {
			return nil, err
		}
		c.Nodes = append(c.Nodes, node)
		create = append(create, node.Addr)
	}
	cli := exec.CommandContext(ctx, "redis-cli", append(create, "--cluster-replicas", "1", "--cluster-yes")...)
	cli.Env = append(Environ(), "REDISCLI_AUTH="+b.Secret)
	out, err := cli.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("make the cluster: %w\n%s", err, out)
	}
	for _, node := range c.Nodes {
		if err := b.awaitRedis(ctx, node, "cluster_state:ok", "CLUSTER", "INFO"); err != nil {
			return nil, err
		}
	}
	for _, replica := range c.Nodes[3:] {
		if err := b.awaitRedis(ctx, replica, "master_link_status:up", "INFO"); err != nil {
			return nil, err
		}
	}
	c.URL = b.redisURL(c.Nodes)
	return c, nil
}

func (b *Bed) redisURL(servers []*Server) string {
	var others []string
	for _, s := range servers[1:] {
		others = append(others, "addr="+s.Addr)
	}
	return "redis://:" + b.Secret + "@" + servers[0].Addr + "?" + strings.Join(others, "&")
}

// awaitRedis repeats a command until its answer contains text.
func (b *Bed) awaitRedis(ctx context.Context, s *Server, text string, command ...any) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client := redis.NewClient(&redis.Options{Addr: s.Addr, Password: b.Secret, Protocol: 2})
	defer client.Close()
	for ctx.Err() == nil {
		answer, _ := client.Do(ctx, command...).Text()
		if strings.Contains(answer, text) {
			return nil
		}
		time.Sleep(50 * time.Millisecond)
	}
	return fmt.Errorf("%s never had %s:\n%s", s.Name, text, s.LogTail())
}

// StartNATSCluster starts three NATS servers with JetStream. Each server has the name of its process.
func (b *Bed) StartNATSCluster(ctx context.Context) (*Cluster, error) {
	routes := []string{FreeAddr(), FreeAddr(), FreeAddr()}
	c := new(Cluster)
	var urls []string
	for i, route := range routes {
		name := fmt.Sprint("nats-", i+1)
		config := fmt.Sprintf("server_name: %s\ncluster { name: links, listen: %q, routes: [\"nats://%s\"] }\n",
			name, route, strings.Join(routes, `", "nats://`))
		node, err := b.StartNATSWith(ctx, name, config)
		if err != nil {
			return nil, err
		}
		c.Nodes = append(c.Nodes, node)
		urls = append(urls, node.URL)
	}
	c.URL = strings.Join(urls, ",")
	return c, nil
}
