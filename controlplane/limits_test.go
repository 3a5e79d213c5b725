package controlplane_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

// requestGrant asks for one click of a limited link as an edge does, retrying until a control plane answers.
func (s *clickSender) requestGrant(l testbed.Link) (granted bool) {
	id, err := strconv.ParseInt(l.ID, 10, 64)
	require.NoError(s, err)
	var answer wire.ClickGrant
	s.eventually(func() bool {
		reply, err := s.js.Conn().Request(wire.ClickGrantSubject, plainjson.Encode(wire.ClickGrant{id: 1}), time.Minute)
		return err == nil && json.Unmarshal(reply.Data, &answer) == nil
	})
	return answer[id] > 0
}

// visitLimited takes one click from a link's limit, and logs the click.
func (s *clickSender) visitLimited(l testbed.Link, with labels) {
	require.True(s, s.requestGrant(l))
	s.click(l, time.Now(), 1, with)
}

func (p *plane) createLimited(code string, clicks int) testbed.Link {
	return p.link("POST", "", fields{"url": anyURL, "code": code, "max_clicks": clicks})
}

func (p *plane) clicksLeft(l testbed.Link) any {
	return p.call("GET", "/links/"+l.ID, nil)["clicks_left"]
}

func TestClicksThatAreCountedAgainAfterARestoreSpendTheLimit(t *testing.T) {
	t.Parallel()
	// Each of these functions saves the database, and returns the task that restores it.
	fromFile := func(p *plane) (controlplane.Config, controlplane.Maintenance) {
		return p.cfg, controlplane.Maintenance{RestoreFrom: bytes.NewReader(p.backUp()), Replace: true}
	}
	inPlace := func(p *plane) (controlplane.Config, controlplane.Maintenance) {
		cfg := p.cfg
		cfg.SQLite = newSQLite(p.T).SQLite
		_, err := p.db().ExecContext(p.Context(), `VACUUM INTO ?`, cfg.SQLite)
		require.NoError(p, err)
		copied := &plane{T: p.T, cfg: cfg}
		_, err = copied.db().ExecContext(p.Context(), `UPDATE leases SET held_until = 0`)
		require.NoError(p, err)
		return cfg, controlplane.Maintenance{RestoreInPlace: true}
	}
	for name, c := range map[string]struct {
		database func(*testing.T) controlplane.Config
		save     func(*plane) (controlplane.Config, controlplane.Maintenance)
	}{"sqlite": {newSQLite, fromFile}, "mysql": {newMySQL, fromFile}, "in place": {newSQLite, inPlace}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startOn(t, c.database(t))
			s := p.newClickSender()
			once := p.createLimited("once", 1)
			five := p.createLimited("five", 5)
			unused := p.createLimited("unused", 1)
			late := p.createLimited("late", 1)
			spent := p.createLimited("spent", 1)
			plain := p.create(anyURL)
			limitedLater := p.create(anyURL)
			s.click(limitedLater, time.Now(), 10, labels{})
			s.visitLimited(spent, labels{})
			s.visitLimited(five, labels{})
			s.flush()
			p.link("PATCH", "/"+limitedLater.ID, fields{"max_clicks": 3})
			// In the backup, this click is granted but not yet counted.
			s.visitLimited(five, labels{})
			cfg, task := c.save(p)

			s.visitLimited(once, labels{})
			// This click is by a person who used the button on the page for bots.
			s.visitLimited(five, labels{wire.Bot: "script"})
			s.visitLimited(limitedLater, labels{})
			s.click(plain, time.Now(), 4, labels{})
			s.flush()
			// This click stays in the edge's spool for now.
			s.visitLimited(late, labels{})
			p.stop()
			var named bytes.Buffer
			task.UnverifiedLinksTo = &named
			require.NoError(t, runMaintenance(t, cfg, task))
			assert.Equal(t, "https://sho.rt/once\t1 of 1 clicks left\n"+"https://sho.rt/five\t3 of 5 clicks left\n"+
				"https://sho.rt/unused\t1 of 1 clicks left\n"+"https://sho.rt/late\t1 of 1 clicks left\n"+
				limitedLater.ShortURL+"\t3 of 3 clicks left\n", named.String())

			p = start(t, cfg)
			s.plane = p
			assert.False(t, s.requestGrant(once), "a visitor who comes before the clicks are counted again")
			assert.Equal(t, int64(1), p.link("GET", "/"+once.ID, nil).Clicks)
			assert.Equal(t, []any{2.0, 2.0}, []any{p.clicksLeft(five), p.clicksLeft(limitedLater)})
			p.eventually(func() bool {
				usedUp, _ := p.list("state=used_up")
				return slices.Equal([]string{"spent", "once"}, usedUp)
			})

			s.visitLimited(unused, labels{})
			s.visitLimited(limitedLater, labels{})
			s.flush()
			assert.False(t, s.requestGrant(late))
			assert.Equal(t, 1.0, p.clicksLeft(limitedLater), "a new click is spent only once")
		})
	}
}

func TestClosingUsedUpLinksCountsAgainstNoRate(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.newClickSender()
	team := p.newWorkspace("Sales")
	p.call("PATCH", "/standings", fields{"workspace": "Default", "rate": 1})
	for _, code := range []string{"a", "b", "c"} {
		require.True(t, s.requestGrant(team.createLimited(code, 1)))
	}
	require.Eventually(t, func() bool {
		return p.queryInt(`SELECT COUNT(*) FROM links WHERE used_up`) == 3
	}, 20*time.Second, 10*time.Millisecond)
}

func TestADumpThatWasCutShortInItsLinksIsRefused(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.create(anyURL)
	p.stop()
	p.execSQL(`DELETE FROM links`)
	assert.ErrorContains(t, runMaintenance(t, p.cfg, controlplane.Maintenance{RestoreInPlace: true}), "cut short")
}

func TestADatabaseThatIsRefusedIsNotMigrated(t *testing.T) {
	t.Parallel()
	// Each statement leaves the database in a state that every maintenance task must refuse.
	for cause, statement := range map[string]string{
		"cut short":  `INSERT INTO bookmarks (name, body) VALUES ('restore', 'true')`,
		"change log": `DELETE FROM change_head`,
	} {
		p := &plane{T: t, cfg: newSQLite(t)}
		database, err := db.Connect(
			t.Context(),
			backend.DatabaseConfig{SQLite: p.cfg.SQLite},
			2,
			slog.New(slog.DiscardHandler),
		)
		require.NoError(t, err)
		defer database.Close()
		const older = 80
		require.NoError(t, database.Migrate(t.Context(), older))
		_, err = database.ExecContext(t.Context(), statement)
		require.NoError(t, err)

		assert.ErrorContains(t, runMaintenance(t, p.cfg, controlplane.Maintenance{RestoreInPlace: true}), cause)
		assert.ErrorContains(t, runMaintenance(t, p.cfg, controlplane.Maintenance{RecoverAdminKey: true}), "version 80")
		version, err := database.Version(t.Context())
		require.NoError(t, err)
		assert.Equal(t, older, version, cause)
	}
}
