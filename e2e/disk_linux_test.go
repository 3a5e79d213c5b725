package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// A smallDisk is a tmpfs. It is mounted in its own mount namespace, which a sleeping process keeps alive.
type smallDisk struct {
	*testing.T
	// dir is the disk's path for a command that is prefixed with enter. outside is its path for the test.
	dir, outside string
	enter        []string
}

func newSmallDisk(t *testing.T, bed *testbed.Bed) *smallDisk {
	d := &smallDisk{T: t, dir: filepath.Join(bed.Dir, "disk")}
	require.NoError(t, os.Mkdir(d.dir, 0o700))
	unshare := []string{"unshare", "--mount"}
	enter := []string{"nsenter", "--mount"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-current-user", "--keep-caps")
		enter = append(enter, "--user", "--preserve-credentials")
	}
	const script = `mount -t tmpfs -o size=40m,nr_inodes=2000 disk "$0" && echo mounted && exec sleep 3600`
	holder := bed.Add("disk", append(unshare, "sh", "-c", script, d.dir), nil)
	require.NoError(t, holder.Launch())
	eventually(t, "the disk is mounted", func() bool {
		require.False(t, holder.Ended(), holder.Log())
		return strings.Contains(holder.Log(), "mounted")
	})
	d.outside = fmt.Sprint("/proc/", holder.PID(), "/root", d.dir)
	d.enter = slices.Concat(enter, []string{"--target", strconv.Itoa(holder.PID())})
	return d
}

// fill uses up every free block and inode.
func (d *smallDisk) fill() {
	ballast := filepath.Join(d.outside, "ballast")
	require.NoError(d, os.MkdirAll(ballast, 0o700))
	file, err := os.OpenFile(filepath.Join(ballast, "blocks"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(d, err)
	defer file.Close()
	for chunk := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(chunk)
	}
	require.ErrorIs(d, err, syscall.ENOSPC)
	for {
		if _, err := os.MkdirTemp(ballast, ""); err != nil {
			require.ErrorIs(d, err, syscall.ENOSPC)
			return
		}
	}
}

func (d *smallDisk) free() { require.NoError(d, os.RemoveAll(filepath.Join(d.outside, "ballast"))) }

func TestAFullDiskUnderServeIsFlaggedItsLossCountedAndARestartServes(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"plain": nil, "nginx": {"--nginx", "--nginx-workers=2"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := openBed(t)
			disk := newSmallDisk(t, bed)
			bed.Prefix = disk.enter
			p, site, api := serve(t, bed, "all", slices.Concat(flags, []string{
				"--data=" + filepath.Join(disk.dir, "data"),
				"--admin-key=" + bed.Secret, "--metrics-token=" + bed.Secret,
			})...)
			api.Key = bed.Secret
			e := &edge{Process: p, Site: site}
			sys := &system{
				T:       t,
				Stack:   &testbed.Stack{Bed: bed},
				control: &testbed.Control{API: api},
				edges:   []*edge{e},
			}
			links := sys.createMany(40)
			hot := links[0]
			after := links[1]
			for range 5 {
				sys.expect(hot.Code, 302, hot.URL)
			}
			sys.awaitClicks(hot, 5)

			disk.fill()
			sys.eventually("the disk is flagged", func() bool { return sys.metric(api.URL, "disk_full") == 1 })
			const visits = 200
			for range visits {
				sys.expect(hot.Code, 302, hot.URL)
			}
			// The log's last block still has room for a few lines.
			sys.eventually("the loss is counted", func() bool {
				return sys.metric(api.URL, "clicks_dropped") > visits-40
			})
			assert.Equal(t, 200, sys.visit(e, "-/ready").Status, "an edge that redirects stays in the load balancer")
			sys.eventually("the control plane is not ready", func() bool {
				return sys.request("GET", api.URL+"/readyz", "").Status == 503
			})
			sys.eventually("the doctor has heard of it", func() bool {
				out, _, code := sys.shell().try("doctor")
				require.Equal(t, 8, code, out)
				return strings.Contains(out, "It takes no writes") &&
					strings.Contains(out, "is full or takes no writes") && strings.Contains(out, "has dropped")
			})

			disk.free()
			sys.eventually("each click is counted or known to be lost", func() bool {
				s, err := api.Stats(t.Context(), "/links/"+hot.ID+"/stats")
				return err == nil && s.Clicks+s.Bots+int64(sys.metric(api.URL, "clicks_dropped")) == 5+visits
			})
			sys.eventually("the flag is down", func() bool { return sys.metric(api.URL, "disk_full") == 0 })

			// The test also fills the space that a stop frees, as another program that keeps writing would. Removing
			// the server's reserve file leaves only the edge's reserve.
			stopWithoutReserve := func() {
				p.Stop()
				require.NoError(t, os.RemoveAll(filepath.Join(disk.outside, "data", "reserve")))
			}
			for _, stop := range []func(){p.Stop, p.Stop, p.Kill, stopWithoutReserve} {
				disk.fill()
				stop()
				disk.fill()
				sys.start(p)
				for _, l := range links[2:] {
					sys.expect(l.Code, 302, l.URL)
				}
			}

			disk.free()
			sys.eventually("the control plane is ready", func() bool {
				return sys.request("GET", api.URL+"/readyz", "").Status == 200
			})
			sys.eventually("clicks are counted again", func() bool {
				sys.expect(after.Code, 302, after.URL)
				s, err := api.Stats(t.Context(), "/links/"+after.ID+"/stats")
				return err == nil && s.Bots > 0
			})
		})
	}
}

func TestAnNginxEdgeCountsWhatAFullDiskLosesAndStartsOnIt(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	disk := newSmallDisk(t, sys.Bed)
	sys.Prefix = disk.enter
	data := filepath.Join(disk.dir, "data")
	e, err := sys.AddEdge("edge-1", testbed.FreeAddr(), "--data="+data, "--debug-headers", "--nginx-workers=2")
	require.NoError(t, err)
	sys.start(e.Process)
	links := sys.createMany(100)
	hot := sys.write("POST", "", fields{"url": "https://example.com/", "redirect_status": 301})
	given := 0
	visit := func(l testbed.Link) (tier string) {
		r := sys.visit(e, l.Code)
		require.Equal(t, l.URL, r.Location())
		given++
		return r.Tier()
	}
	sys.eventually("the link is hot", func() bool { return visit(hot) == "hot" })
	sys.awaitClicks(hot, given)

	disk.fill()
	for _, l := range links {
		visit(l)
		visit(hot)
	}
	sys.eventually("each click is counted or known to be lost", func() bool {
		counted := int64(0)
		for _, l := range append(links, hot) {
			now := sys.send("GET", "/"+l.ID, nil)
			counted += now.Clicks + now.Bots
		}
		dropped := sys.status(e).Dropped
		return dropped > 0 && counted+dropped == int64(given)
	})
	sys.eventually("the control plane has heard of it", func() bool {
		return sys.call("GET", "/edges", nil)["edges"].([]any)[0].(fields)["disk_full"] == true
	})

	e.Stop()
	disk.fill()
	sys.start(e.Process)
	for _, l := range links {
		visit(l)
	}
}
