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

// spend asks for one click as an edge does, until a control plane grants or refuses it.
func (s *sender) spend(l testbed.Link) (granted bool) {
	id, err := strconv.ParseInt(l.ID, 10, 64)
	require.NoError(s, err)
	var answer wire.ClickGrant
	s.eventually(func() bool {
		reply, err := s.js.Conn().Request(wire.ClickGrantSubject, plainjson.Encode(wire.ClickGrant{id: 1}), time.Minute)
		return err == nil && json.Unmarshal(reply.Data, &answer) == nil
	})
	return answer[id] > 0
}

// visit spends a click of a limited link and logs it.
func (s *sender) visit(l testbed.Link, with labels) {
	require.True(s, s.spend(l))
	s.click(l, time.Now(), 1, with)
}

func (p *plane) limited(code string, clicks int) testbed.Link {
	return p.link("POST", "", fields{"url": anyURL, "code": code, "max_clicks": clicks})
}

func (p *plane) clicksLeft(l testbed.Link) any {
	return p.call("GET", "/links/"+l.ID, nil)["clicks_left"]
}

func TestClicksThatAreCountedAgainAfterARestoreSpendTheLimit(t *testing.T) {
	t.Parallel()
	// Each of these saves the database, and returns the task that brings it back.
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
			s := p.sender()
			once := p.limited("once", 1)
			five := p.limited("five", 5)
			unused := p.limited("unused", 1)
			late := p.limited("late", 1)
			spent := p.limited("spent", 1)
			plain := p.create(anyURL)
			limitedLater := p.create(anyURL)
			s.click(limitedLater, time.Now(), 10, labels{})
			s.visit(spent, labels{})
			s.visit(five, labels{})
			s.ship()
			p.link("PATCH", "/"+limitedLater.ID, fields{"max_clicks": 3})
			s.visit(five, labels{}) // The backup has it as spent, but not as counted.
			cfg, task := c.save(p)

			s.visit(once, labels{})
			s.visit(five, labels{wire.Bot: "script"}) // A person has used the button on the page for bots.
			s.visit(limitedLater, labels{})
			s.click(plain, time.Now(), 4, labels{})
			s.ship()
			s.visit(late, labels{}) // It stays in the edge's spool for now.
			p.stop()
			var named bytes.Buffer
			task.UnverifiedLinksTo = &named
			require.NoError(t, maintain(t, cfg, task))
			assert.Equal(t, "https://sho.rt/once\t1 of 1 clicks left\n"+"https://sho.rt/five\t3 of 5 clicks left\n"+
				"https://sho.rt/unused\t1 of 1 clicks left\n"+"https://sho.rt/late\t1 of 1 clicks left\n"+
				limitedLater.ShortURL+"\t3 of 3 clicks left\n", named.String())

			p = start(t, cfg)
			s.plane = p
			assert.False(t, s.spend(once), "a visitor who comes before the clicks are counted again")
			assert.Equal(t, int64(1), p.link("GET", "/"+once.ID, nil).Clicks)
			assert.Equal(t, []any{2.0, 2.0}, []any{p.clicksLeft(five), p.clicksLeft(limitedLater)})
			p.eventually(func() bool {
				usedUp, _ := p.list("state=used_up")
				return slices.Equal([]string{"spent", "once"}, usedUp)
			})

			s.visit(unused, labels{})
			s.visit(limitedLater, labels{})
			s.ship()
			assert.False(t, s.spend(late))
			assert.Equal(t, 1.0, p.clicksLeft(limitedLater), "a new click is spent only once")
		})
	}
}

func TestClosingUsedUpLinksCountsAgainstNoRate(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.sender()
	team := p.team("Sales")
	p.call("PATCH", "/standings", fields{"workspace": "Default", "rate": 1})
	for _, code := range []string{"a", "b", "c"} {
		require.True(t, s.spend(team.limited(code, 1)))
	}
	require.Eventually(t, func() bool {
		return p.number(`SELECT COUNT(*) FROM links WHERE used_up`) == 3
	}, 20*time.Second, 10*time.Millisecond)
}

func TestADumpThatWasCutShortInItsLinksIsRefused(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.create(anyURL)
	p.stop()
	p.tamper(`DELETE FROM links`)
	assert.ErrorContains(t, maintain(t, p.cfg, controlplane.Maintenance{RestoreInPlace: true}), "cut short")
}

func TestADatabaseThatIsRefusedIsNotMigrated(t *testing.T) {
	t.Parallel()
	// Each of these leaves the database in a state that no task may go on from.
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

		assert.ErrorContains(t, maintain(t, p.cfg, controlplane.Maintenance{RestoreInPlace: true}), cause)
		assert.ErrorContains(t, maintain(t, p.cfg, controlplane.Maintenance{RecoverAdminKey: true}), "version 80")
		version, err := database.Version(t.Context())
		require.NoError(t, err)
		assert.Equal(t, older, version, cause)
	}
}
