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

// A safeguard is code, or a setting of the database, that a promise depends on.
type safeguard struct {
	keeps history.Promise
	// against names the one kind of fault under which the safeguard's absence shows, if there is only one.
	against string
	// The safeguard is removed by these edits to source files, or by these flags for MySQL.
	edits []edit
	mysql []string
}

// An edit replaces a text that occurs once in a source file.
type edit struct{ file, text, replacement string }

var safeguards = map[string]safeguard{
	"floors": {keeps: history.NoOldAnswer, edits: []edit{
		{
			"edge/internal/resolve/resolve.go",
			"key); ok && v.trusts(rec, current) {",
			"key); ok && (rec.Exists() || current) {",
		},
		{"edge/internal/resolve/view.go", "return r, r.Seq < v.changed.of(r.Key)", "return r, false"},
	}},
	"all-addresses": {keeps: history.NoOldAnswer, edits: []edit{
		// An edit logs its link's record only under the addresses that are new.
		{
			"controlplane/internal/links/group_addresses.go",
			"g.logAddress(before, after, a)\n",
			"if a.id == 0 {\ng.logAddress(before, after, a)\n}\n",
		},
	}},
	"store-changes": {keeps: history.NoOldAnswer, edits: []edit{
		{"edge/internal/resolve/changes.go", "r.storeLink(v, *c.Link)\n\t\t\t\tr.cfg", "r.cfg"},
	}},
	"ban-tags": {keeps: history.NoOldAnswer, edits: []edit{
		{"lua/edgelink/redirect.lua", "not entry or bans.may_match(entry) or", "not entry or"},
	}},
	"silent-edges": {keeps: history.NoOldAnswer, edits: []edit{
		{"controlplane/internal/edgesync/receipts/receipts.go", "r.Status = Partial", "r.Status = Confirmed"},
	}},
	"fork-detection": {keeps: history.NoOldAnswer, against: loseCommits, edits: []edit{
		{"internal/wire/position.go", "return known &&", "return false && known &&"},
		{"controlplane/internal/edgesync/changelog/fork.go", "return furthest, nil", "return 0, nil"},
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
		{"edge/internal/store/entry.go", "if !r.until.IsZero() {", "if false {"},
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
		{"controlplane/internal/links/codes/sequence.go", "start+segmentSize, name)", "start, name)"},
		{"controlplane/internal/links/keys.go", "return retired", "return unused"},
	}},
	"strict-spending": {keeps: history.NoLimitPassed, edits: []edit{
		{"edge/internal/clicklimit/client.go", "return req.granted, err", "return req.granted || err != nil, nil"},
	}},
	"applied-ranges": {keeps: history.NoClickDoubled, edits: []edit{
		{
			"controlplane/internal/analytics/ingest/ingest.go",
			"applied, batch := log.Applied.AddBatch(erased.Redact(d.ClickBatch, d.workspaces))",
			"batch := erased.Redact(d.ClickBatch, d.workspaces)\napplied, _ := log.Applied.AddBatch(batch)",
		},
	}},
	"resending": {keeps: history.NoClickLost, against: "wipe", edits: []edit{
		{
			"edge/internal/ship/segment.go",
			"min(seg.applied.FirstUncovered(seg.Base), seg.rangeEnd())",
			"min(max(seg.sent, seg.applied.FirstUncovered(seg.Base)), seg.rangeEnd())",
		},
	}},
	"serving-alone": {keeps: history.HotLinksServed, edits: []edit{
		{"edge/internal/resolve/resolve.go", "r.CurrentAt().Add(r.cfg.MaxStale)", "r.CurrentAt().Add(currentFor)"},
	}},
}

// build builds the programs without a safeguard, and returns their folder. Edited files are given to the compiler as an
// overlay, so the checkout stays as it is.
func build(ctx context.Context, without string) (string, error) {
	s, known := safeguards[without]
	if without != "" && !known {
		return "", fmt.Errorf("there is no safeguard %q", without)
	}
	if len(s.edits) == 0 {
		return testbed.Build(ctx)
	}
	bin, err := filepath.Abs(filepath.Join(".tools", "without-"+without))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(bin, 0o700); err != nil {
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
	args := []string{"build", "-overlay", overlay, "-o", bin + "/", "./cmd/...", testbed.NATSServer}
	out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput()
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
	return os.WriteFile(to, bytes.Replace(source, []byte(e.text), []byte(e.replacement), 1), 0o600)
}
