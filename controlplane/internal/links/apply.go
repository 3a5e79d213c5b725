package links

import (
	"context"
	"net/http"
	"reflect"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

// keyUse is what has become of a key so far. Greater values outrank smaller ones.
type keyUse int

const (
	unused  keyUse = iota
	freed          // by deleting a link with a custom code
	retired        // by deleting a link with a generated code
	taken
)

func useOf(l Link) keyUse {
	switch {
	case l.deletedSeq == 0:
		return taken
	case l.Custom:
		return freed
	default:
		return retired
	}
}

// A group is the ops of one commit at work. It holds the log's lock, so what it
// has read stays true: it decides op by op in memory, then writes all at once.
type group struct {
	tx      *changes.Tx
	domains link.Domains
	links   map[int64]Link
	keys    map[link.Key]keyUse

	created []Link
	// edited has the edited links as they are stored.
	edited map[int64]Link
}

func (s *Store) apply(ctx context.Context, tx *changes.Tx, tasks []task) error {
	g, err := s.readGroup(ctx, tx, tasks)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		t.result.Link, t.result.Err = g.do(t.screened)
	}
	// Edits come first: a deletion may have freed the code of a new link.
	for id, before := range g.edited {
		if err := update(ctx, tx.Tx, before, g.links[id]); err != nil {
			return err
		}
	}
	return insert(ctx, tx.Tx, g.created)
}

func (s *Store) readGroup(ctx context.Context, tx *changes.Tx, tasks []task) (g *group, err error) {
	g = &group{tx: tx, edited: map[int64]Link{}}
	if g.domains, err = origin.Domains(ctx, tx); err != nil {
		return nil, err
	}
	var ids []int64
	codes := map[int64][]string{}
	for _, t := range tasks {
		if t.ID != 0 {
			ids = append(ids, t.ID)
		} else if d, err := g.domain(t.Domain); err == nil {
			codes[d.ID] = append(codes[d.ID], t.Code)
		}
	}
	if g.links, err = readByID(ctx, tx, g.domains, ids); err != nil {
		return nil, err
	}
	g.keys, err = s.readKeyUses(ctx, tx, codes)
	return g, err
}

func (g *group) domain(name string) (link.Domain, error) {
	if name == "" {
		return g.domains.Default(), nil
	}
	return g.domains.Named(name)
}

func (g *group) do(op screened) (Link, error) {
	if g.domains.Contain(op.destination) {
		return Link{}, problem.Invalid("url", "url_own_domain",
			"%s is one of the short domains here, and a link cannot lead to another link", op.destination.Host)
	}
	if op.ID == 0 {
		return g.create(op)
	}
	return g.edit(op)
}

func (g *group) create(op screened) (Link, error) {
	domain, err := g.domain(op.Domain)
	if err != nil {
		return Link{}, err
	}
	now := g.tx.Now.UnixMilli()
	l := op.applyTo(Link{
		ID: g.tx.NextSeq(), Workspace: op.workspace, Domain: domain, Code: op.Code, Custom: op.custom,
		CreatedAt: now, UpdatedAt: now,
	})

	kind := wire.LinkAdded
	switch use := g.keys[l.key()]; {
	case use == unused:
	case !op.custom:
		return Link{}, errCodeUsed
	case use == freed:
		kind = wire.LinkChanged
	case use == retired:
		return Link{}, codeTaken("the code %q was generated for a link that is deleted, and is never given out again", op.Code)
	default:
		return Link{}, codeTaken("the code %q is taken on %s", op.Code, domain.Name())
	}
	g.keys[l.key()] = taken
	g.created = append(g.created, l)
	g.tx.AppendLink(kind, l.record())
	return l, nil
}

func (g *group) edit(op screened) (Link, error) {
	before, ok := g.links[op.ID]
	if !ok || before.Workspace != op.workspace || before.deletedSeq != 0 {
		return Link{}, NotFound()
	}
	l := op.applyTo(before)
	if op.Delete {
		l.deletedSeq = g.tx.NextSeq()
		g.keys[l.key()] = useOf(l)
	}
	if reflect.DeepEqual(l, before) {
		return l, nil
	}
	l.UpdatedAt = g.tx.Now.UnixMilli()
	g.links[l.ID] = l
	if _, again := g.edited[l.ID]; !again {
		g.edited[l.ID] = before
	}
	g.tx.AppendLink(wire.LinkChanged, l.record(), slices.Concat(without(l.Tags, before.Tags), without(before.Tags, l.Tags))...)
	return l, nil
}

func without(tags, others []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return slices.Contains(others, tag) })
}

func codeTaken(format string, args ...any) error {
	p := problem.New(http.StatusConflict, "code_taken", format, args...)
	p.Field = "code"
	return p
}
