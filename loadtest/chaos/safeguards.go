package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
	"github.com/edgelink/edgelink/loadtest/history"
)

// A safeguard is some code, or a setting of the database, that a promise rests on.
type safeguard struct {
	keeps history.Promise
	// It is taken out by putting one text in place of another in a file, or by flags for MySQL.
	file, text, without string
	mysql               []string
}

var safeguards = map[string]safeguard{
	"floors": {
		keeps: history.NoOldAnswer, file: "edge/internal/resolve/resolve.go",
		text: "ok && v.trusts(rec, current) {\n\t\t\tv.remember(rec)", without: "ok && (rec.Exists() || current) {",
	},
	"silent-edges": {
		keeps: history.NoOldAnswer, file: "controlplane/internal/changes/receipt.go",
		text: "r.Status = Partial", without: "r.Status = Confirmed",
	},
	"currency": {
		keeps: history.NoFalse404, file: "edge/internal/resolve/resolve.go",
		text: "time.Since(r.CurrentAt()) < currentFor", without: "true",
	},
	"durable-commits": {keeps: history.NoLinkLost, mysql: []string{"--innodb-flush-log-at-trx-commit=0"}},
	"strict-spending": {
		keeps: history.NoLimitPassed, file: "edge/internal/spend/spend.go",
		text: "return w.granted, err", without: "return w.granted || err != nil, nil",
	},
	"applied-ranges": {
		keeps: history.NoClickDoubled, file: "controlplane/internal/stats/aggregate.go",
		text: "applied, fresh := log.Applied.Admit(a.ClickBatch)", without: "applied, _ := log.Applied.Admit(a.ClickBatch)\nfresh := a.ClickBatch",
	},
	"resending": {
		keeps: history.NoClickLost, file: "edge/internal/ship/parcel.go",
		text: "min(p.applied.End(p.Base), p.last())", without: "min(max(p.sent, p.applied.End(p.Base)), p.last())",
	},
	"serving-alone": {
		keeps: history.HotLinksServed, file: "edge/internal/resolve/resolve.go",
		text: "r.CurrentAt().Add(r.cfg.MaxStale)", without: "r.CurrentAt().Add(currentFor)",
	},
}

// build returns the folder of the programs. The checkout stays as it is: a changed file is an overlay.
func build(ctx context.Context, without string) (bin string, _ error) {
	s, known := safeguards[without]
	if without != "" && !known {
		return "", fmt.Errorf("there is no safeguard %q", without)
	}
	if s.file == "" {
		return testbed.Build(ctx)
	}
	source, err := os.ReadFile(s.file)
	if err != nil || bytes.Count(source, []byte(s.text)) != 1 {
		return "", errors.Join(fmt.Errorf("the safeguard is not in %s", s.file), err)
	}
	if bin, err = filepath.Abs(filepath.Join(".tools", "without-"+without)); err != nil {
		return "", err
	}
	changed, overlay := filepath.Join(bin, "changed"), filepath.Join(bin, "overlay.json")
	err = errors.Join(os.MkdirAll(bin, 0o700),
		os.WriteFile(changed, bytes.Replace(source, []byte(s.text), []byte(s.without), 1), 0o600),
		os.WriteFile(overlay, wire.Encode(testbed.Fields{"Replace": testbed.Fields{s.file: changed}}), 0o600))
	if err != nil {
		return "", err
	}
	out, err := exec.CommandContext(ctx, "go", "build", "-overlay", overlay, "-o", bin+"/", "./cmd/...", testbed.NATSServer).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build: %w\n%s", err, out)
	}
	return bin, nil
}
