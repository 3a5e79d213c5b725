package controlplane_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/wire"
)

func runMaintenance(t *testing.T, cfg controlplane.Config, task controlplane.Maintenance) error {
	return controlplane.Run(t.Context(), controlplane.Config{SQLite: cfg.SQLite, MySQL: cfg.MySQL, Maintenance: task})
}

func (p *plane) backUp() []byte {
	var file bytes.Buffer
	require.NoError(p, runMaintenance(p.T, p.cfg, controlplane.Maintenance{BackupTo: &file}))
	return file.Bytes()
}

func TestABackupOfEitherDatabaseOpensWholeOnTheOther(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.call("POST", "/users", fields{"email": "ana@example.com", "password": anyPassword})
		team := p.newWorkspace("市场部")
		l := team.link("POST", "", fields{
			"url":        anyURL,
			"code":       "活动",
			"title":      "'\"\\ 😀",
			"tags":       []string{"短信"},
			"password":   "open sesame",
			"max_clicks": 9,
		})
		// The links fill more than one chunk of the backup.
		p.createTagged(5100, "many")
		p.takeDown(fields{"host": "spam.example", "reason": "spam"})
		clicks := p.newClickSender()
		clicks.click(l, time.Now(), 5, labels{wire.Country: "CN"})
		clicks.flushAndRollUp()
		all := func(p *plane) []any {
			team := p.withKey(team.Key)
			s := team.stats("/links/" + l.ID + "/stats")
			return []any{
				team.call("GET", "/links", nil),
				team.call("GET", "/audit", nil),
				s.Clicks,
				s.Visitors,
				s.By("country"),
				p.countLinks(),
				p.createProblem("https://spam.example/"),
			}
		}
		before := all(p)
		file := p.backUp()
		lost := p.create(anyURL)

		other := newMySQL(t)
		if p.cfg.MySQL != "" {
			other = newSQLite(t)
		}
		require.NoError(t, runMaintenance(t, other, controlplane.Maintenance{RestoreFrom: bytes.NewReader(file)}))
		p = startOn(t, other)
		assert.Equal(t, before, all(p))
		p.signIn("ana@example.com")
		for _, l := range p.createTagged(50, "later") {
			assert.NotEqual(t, lost.Code, l.Code)
			assert.NotEqual(t, lost.ID, l.ID)
		}
	})
}

func TestABadBackupChangesNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		file := p.backUp()
		l := p.create(anyURL)
		flipped := bytes.Clone(file)
		flipped[len(file)-6]++
		p = p.restart(func(cfg *controlplane.Config) {
			badFiles := map[string][]byte{
				"cut short":  file[:len(file)/2],
				"damaged":    flipped,
				"--in-place": []byte("-- MySQL dump 10.13\n"),
			}
			for want, bad := range badFiles {
				assert.ErrorContains(
					t,
					runMaintenance(t, *cfg, controlplane.Maintenance{RestoreFrom: bytes.NewReader(bad), Replace: true}),
					want,
				)
			}
		})
		p.link("GET", "/"+l.ID, nil)
	})
}

func TestADatabaseThatOtherToolsHaveRolledBackGivesNoCodeAgain(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	kept := p.create(anyURL)
	copied := newSQLite(t)
	p = p.restart(func(*controlplane.Config) {
		_, err := p.db().ExecContext(t.Context(), `VACUUM INTO ?`, copied.SQLite)
		require.NoError(t, err)
	})
	lost := p.create(anyURL)

	require.NoError(t, runMaintenance(t, copied, controlplane.Maintenance{RestoreInPlace: true}))
	p = startOn(t, copied)
	p.link("GET", "/"+kept.ID, nil)
	next := p.create(anyURL)
	assert.NotEqual(t, lost.Code, next.Code)
	assert.NotEqual(t, lost.ID, next.ID)
}

func TestAfterARestoreACDNIsPurgedAndItsLogCountsOnce(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t)).allowingLoopback()
	c := p.useCDN("fastly", 0)
	l := p.create(anyURL)
	file := p.backUp()
	log := logpushLine("a", "/"+l.Code, "hit", 302, time.Now().Unix())
	require.Equal(t, "1 0 0 0 0", p.sendLog(log))
	p = p.restart(func(cfg *controlplane.Config) {
		require.NoError(
			t,
			runMaintenance(t, *cfg, controlplane.Maintenance{RestoreFrom: bytes.NewReader(file), Replace: true}),
		)
	})
	p.eventually(func() bool { return slices.Contains(c.purged(), "el_1") })

	assert.Equal(t, "1 0 0 0 0", p.sendLog(log))
	clicks := p.newClickSender()
	clicks.click(l, time.Now(), 1, labels{})
	// Once this click is counted, so is everything that was in the stream before it.
	clicks.flush()
	assert.Equal(t, int64(2), p.stats("/links/"+l.ID+"/stats").Clicks)
}
