package rollupstore

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// A scopeKey identifies the rollups of one scope. Its name is stored in the column shelf:
//
//	l42      link 42
//	w7       workspace 7
//	w7d3     domain 3 in workspace 7
//	w7tsms   the tag "sms" in workspace 7
//	rw7tsms  the draft of that tag, while it is being recounted
type scopeKey struct {
	name      string
	workspace int64
}

const linkKeyPrefix = "l"

func keyOf(s clicks.Scope) scopeKey {
	name := "w" + strconv.FormatInt(s.Workspace, 10)
	switch {
	case s.Link != 0:
		name = linkKeyPrefix + strconv.FormatInt(s.Link, 10)
	case s.Domain != 0:
		name += "d" + strconv.FormatInt(s.Domain, 10)
	case s.Tag != "":
		name += "t" + s.Tag
	}
	return scopeKey{name: name, workspace: s.Workspace}
}

func keyOfLink(workspace, id int64) scopeKey {
	return keyOf(clicks.Scope{Workspace: workspace, Link: id})
}

func (k scopeKey) isLink() bool { return strings.HasPrefix(k.name, linkKeyPrefix) }

// draft returns the key under which the scope is recounted.
func (k scopeKey) draft() scopeKey { return scopeKey{name: "r" + k.name, workspace: k.workspace} }

// linksByKeyName maps the names of the links' scope keys to the links' ids.
func linksByKeyName(workspace int64, ids []int64) map[string]int64 {
	byName := map[string]int64{}
	for _, id := range ids {
		byName[keyOfLink(workspace, id).name] = id
	}
	return byName
}

// A rowKey identifies one stored rollup.
type rowKey struct {
	scope  scopeKey
	period rollup.Period
}

// forEachChunk splits keys into chunks, and calls fn with a WHERE clause that selects the rows of each chunk.
func forEachChunk(keys []rowKey, fn func(where string, args []any) error) error {
	namesByPeriod := map[rollup.Period][]string{}
	for _, key := range keys {
		namesByPeriod[key.period] = append(namesByPeriod[key.period], key.scope.name)
	}
	for period, names := range namesByPeriod {
		for chunk := range slices.Chunk(names, db.MaxIn) {
			list, args := db.In(chunk)
			args = append(args, period.From, period.To)
			if err := fn(`WHERE shelf IN `+list+` AND starts = ? AND ends = ?`, args); err != nil {
				return err
			}
		}
	}
	return nil
}
