package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

// A safeguard is some code, or a setting of the database, that a promise rests on.
type safeguard struct {
	keeps history.Promise
	// against is set for one that shows under a single kind of fault.
	against string
	// It is taken out by edits to files, or by flags for MySQL.
	edits []edit
	mysql []string
}

// An edit puts one text in place of another.
type edit struct{ file, text, without string }

var safeguards = map[string]safeguard{
	"floors": {keeps: history.NoOldAnswer, edits: []edit{
		{
			"edge/internal/resolve/resolve.go",
			"key); ok && v.trusts(rec, current) {",
			"key); ok && (rec.Exists() || current) {",
		},
		{"edge/internal/resolve/view.go", "return r, r.Seq < v.changed.of(r.Key)", "return r, false"},
	}},
	"revisions": {keeps: history.NoOldAnswer, edits: []edit{
		{"lua/edgelink/redirect.lua", "copies, copied_revision = {}, revision", "copied_revision = revision"},
	}},
	"silent-edges": {keeps: history.NoOldAnswer, edits: []edit{
		{"controlplane/internal/changes/receipt.go", "r.Status = Partial", "r.Status = Confirmed"},
	}},
	"fork-detection": {keeps: history.NoOldAnswer, against: loseCommits, edits: []edit{
		{"internal/wire/position.go", "return known &&", "return false && known &&"},
		{"controlplane/internal/changes/fork.go", "return furthest, nil", "return 0, nil"},
	}},
	"ban-order": {keeps: history.NoOldAnswer, edits: []edit{
		// Hot links get their records a moment after the batch, as they would from a second owner.
		{"edge/internal/resolve/changes.go", "import (", "import (\n\"time\""},
		{
			"edge/internal/resolve/changes.go", "if v.pinned.update(*c.Link) {",
			"if _, pinned := v.pinned.get(c.Link.Key); pinned {\n" +
				"defer v.pinned.update(*c.Link)\ndefer time.Sleep(2 * time.Millisecond)",
		},
	}},
	"expiry": {keeps: history.OnTime, edits: []edit{
		{"edge/internal/nginx/dict.go", "until = millis(a.Until)", `until = ""`},
	}},
	"currency": {keeps: history.NoFalse404, against: "isolate", edits: []edit{
		{"edge/internal/resolve/resolve.go", "time.Since(r.CurrentAt()) < currentFor", "true"},
	}},
	"durable-commits": {
		keeps:   history.NoLinkLost,
		against: "kill",
		mysql:   []string{"--innodb-flush-log-at-trx-commit=0"},
	},
	"used-codes": {keeps: history.NoCodeTwice, edits: []edit{
		{"controlplane/internal/codes/sequence.go", "start+segment, name)", "start, name)"},
		{"controlplane/internal/links/group.go", "return retired", "return unused"},
	}},
	"strict-spending": {keeps: history.NoLimitPassed, edits: []edit{
		{"edge/internal/spend/spend.go", "return w.granted, err", "return w.granted || err != nil, nil"},
	}},
	"applied-ranges": {keeps: history.NoClickDoubled, edits: []edit{
		{
			"controlplane/internal/stats/aggregate.go",
			"applied, fresh := log.Applied.Admit(a.ClickBatch)",
			"applied, _ := log.Applied.Admit(a.ClickBatch)\nfresh := a.ClickBatch",
		},
	}},
	"resending": {keeps: history.NoClickLost, against: "wipe", edits: []edit{
		{
			"edge/internal/ship/parcel.go",
			"min(p.applied.End(p.Base), p.last())",
			"min(max(p.sent, p.applied.End(p.Base)), p.last())",
		},
	}},
	"serving-alone": {keeps: history.HotLinksServed, edits: []edit{
		{"edge/internal/resolve/resolve.go", "r.CurrentAt().Add(r.cfg.MaxStale)", "r.CurrentAt().Add(currentFor)"},
	}},
}

// build returns the folder of the programs. The checkout stays as it is: a changed file is an overlay.
func build(ctx context.Context, without string) (string, error) {
	s, known := safeguards[without]
	if without != "" && !known {
		return "", fmt.Errorf("there is no safeguard %q", without)
	}
	if len(s.edits) == 0 {
		return testbed.Build(ctx)
	}
	bin, err := filepath.Abs(filepath.Join(".tools", "without-"+without))
	if err := cmp.Or(err, os.MkdirAll(bin, 0o700)); err != nil {
		return "", err
	}
	changed := map[string]string{}
	overlay := filepath.Join(bin, "overlay.json")
	for i, e := range s.edits {
		from := cmp.Or(changed[e.file], e.file)
		changed[e.file] = filepath.Join(bin, fmt.Sprint("changed-", i))
		if err := e.apply(from, changed[e.file]); err != nil {
			return "", err
		}
	}
	if err := os.WriteFile(overlay, plainjson.Encode(testbed.Fields{"Replace": changed}), 0o600); err != nil {
		return "", err
	}
	out, err := exec.CommandContext(ctx, "go", "build", "-overlay", overlay, "-o", bin+"/", "./cmd/...", testbed.NATSServer).
		CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build: %w\n%s", err, out)
	}
	return bin, nil
}

func (e edit) apply(from, to string) error {
	source, err := os.ReadFile(from)
	if err != nil || bytes.Count(source, []byte(e.text)) != 1 {
		return errors.Join(fmt.Errorf("the safeguard is not in %s", e.file), err)
	}
	return os.WriteFile(to, bytes.Replace(source, []byte(e.text), []byte(e.without), 1), 0o600)
}
