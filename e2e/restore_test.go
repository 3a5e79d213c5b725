package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEdgesDropWhatARestoredDatabaseDoesNotHold(t *testing.T) {
	w := newWorld(t)
	sh := w.shell().with("EDGELINK_MYSQL=" + w.MySQL.DSN("edgelink"))
	kept := w.create("https://example.com/kept")
	edited := w.create("https://example.com/old")
	w.expect(kept.Code, 302, kept.URL)
	w.counted(kept, 2)
	sh.run("backup", "backup")

	lost := w.create("https://example.com/lost")
	newer := w.write("PATCH", "/"+edited.ID, fields{"url": "https://example.com/new"})
	w.heat(lost, newer)
	w.expect(kept.Code, 302, kept.URL)
	w.counted(kept, 4)
	w.awaitShipped(w.edges...)

	_, complaint, _ := sh.try("restore", "backup", "--replace")
	assert.Contains(t, complaint, "a control plane is running")
	w.control.Stop()
	w.edges[1].Stop() // with the links on its disk
	_, complaint, _ = sh.try("restore", "backup")
	assert.Contains(t, complaint, "not empty")
	sh.input = read(t, w.Dir, "backup")
	sh.run("restore", "-", "--replace")
	w.start(w.control.Process, w.edges[1].Process)

	later := append(w.createMany(50), w.create("https://example.com/"))
	w.expect(lost.Code, 404, "")
	w.expect(edited.Code, 302, edited.URL)
	w.expect(kept.Code, 302, kept.URL)
	for _, l := range later {
		assert.NotEqual(t, lost.Code, l.Code)
		assert.NotEqual(t, lost.ID, l.ID)
	}
	w.counted(kept, 6) // those from after the backup were still in the stream
}

func TestTheDoctorNamesWhatIsBrokenAndWhatToDo(t *testing.T) {
	w := newStack(t)
	sh := w.shell()
	finds := func(pattern string) {
		t.Helper()
		w.eventually("the doctor finds "+pattern, func() bool {
			out, _, code := sh.try("doctor")
			return code != 0 && regexp.MustCompile(pattern).MatchString(out)
		})
	}
	finds(`problem +edges +No edge is registered.*\n +→ Start edgelink-edge`)
	e := w.join("edge-1", "--nginx=false")
	assert.Regexp(t, `ok +database.*\nok +redis.*\nok +nats.*\nok +edges`, sh.run("doctor"))

	e.Kill()
	finds(`problem +edges +edge-1 has been silent.*\n.*edgelink edges remove \w+`)
	w.Redis.Kill()
	w.NATS.Kill()
	finds(`problem +redis.*\n.*\nproblem +nats`)
	w.MySQL.Kill()
	finds(`problem +database`)
	assert.Zero(t, w.metric(w.control.URL, "database_up"))
	w.control.Kill()
	finds(`problem +server`)
}
