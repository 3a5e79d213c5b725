package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEdgesDropWhatARestoredDatabaseDoesNotHold(t *testing.T) {
	sys := newSystem(t)
	sh := sys.shell().with("EDGELINK_MYSQL=" + sys.MySQL.DSN("edgelink"))
	kept := sys.create("https://example.com/kept")
	edited := sys.create("https://example.com/old")
	sys.expect(kept.Code, 302, kept.URL)
	sys.awaitClicks(kept, 2)
	sh.run("backup", "backup")

	lost := sys.create("https://example.com/lost")
	newer := sys.write("PATCH", "/"+edited.ID, fields{"url": "https://example.com/new"})
	sys.makeHot(lost, newer)
	sys.expect(kept.Code, 302, kept.URL)
	sys.awaitClicks(kept, 4)
	sys.awaitShipped(sys.edges...)

	_, stderr, _ := sh.try("restore", "backup", "--replace")
	assert.Contains(t, stderr, "a control plane is running")
	sys.control.Stop()
	// The stopped edge keeps the links on its disk.
	sys.edges[1].Stop()
	_, stderr, _ = sh.try("restore", "backup")
	assert.Contains(t, stderr, "not empty")
	sh.input = readFile(t, sys.Dir, "backup")
	sh.run("restore", "-", "--replace")
	sys.start(sys.control.Process, sys.edges[1].Process)

	later := append(sys.createMany(50), sys.create("https://example.com/"))
	sys.expect(lost.Code, 404, "")
	sys.expect(edited.Code, 302, edited.URL)
	sys.expect(kept.Code, 302, kept.URL)
	for _, l := range later {
		assert.NotEqual(t, lost.Code, l.Code)
		assert.NotEqual(t, lost.ID, l.ID)
	}
	// The clicks from after the backup were still in the stream.
	sys.awaitClicks(kept, 6)
}

func TestTheDoctorNamesWhatIsBrokenAndWhatToDo(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sh := sys.shell()
	finds := func(pattern string) {
		t.Helper()
		sys.eventually("the doctor finds "+pattern, func() bool {
			out, _, code := sh.try("doctor")
			return code != 0 && regexp.MustCompile(pattern).MatchString(out)
		})
	}
	finds(`problem +edges +No edge is registered.*\n +→ Start edgelink-edge`)
	e := sys.startEdge("edge-1", "--nginx=false")
	assert.Regexp(t, `ok +database.*\nok +redis.*\nok +nats.*\nok +edges`, sh.run("doctor"))

	e.Kill()
	finds(`problem +edges +edge-1 has been silent.*\n.*edgelink edges remove \w+`)
	sys.Redis.Kill()
	sys.NATS.Kill()
	finds(`problem +redis.*\n.*\nproblem +nats`)
	sys.MySQL.Kill()
	finds(`problem +database`)
	assert.Zero(t, sys.metric(sys.control.URL, "database_up"))
	sys.control.Kill()
	finds(`problem +server`)
}
