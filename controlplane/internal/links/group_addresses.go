package links

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

// An aliasRow is an alias as the table of links stores it.
type aliasRow struct {
	Alias
	link int64
	// since is when the address became the link's.
	since      time.Time
	deletedSeq int64
}

// resolve returns an address that a user has given for a link. What the address leaves out is the link's own.
func (g *group) resolve(l Link, given Address) (Alias, error) {
	a := l.ownAddress()
	if given.Domain != "" {
		domain, err := g.domains.ForWorkspace(l.Workspace).ByName(given.Domain)
		if err != nil {
			return Alias{}, err
		}
		a.Domain = domain
	}
	a.Code = cmp.Or(given.Code, l.Code)
	if a.Code != l.Code {
		a.Custom = true
	}
	// A generated code stays a generated one when its link takes it again.
	if state := g.keys[a.key()]; state.use == retired {
		a.Custom = false
	}
	return a, nil
}

// wantedAddresses returns the addresses that an edit may give a link, so that their states can be read beforehand.
func (g *group) wantedAddresses(l Link, op *Op) (wanted []Alias) {
	if op.Restore {
		wanted = l.addresses()
	}
	if op.changesAddresses() {
		moved, _ := g.readdress(l, op) // The error comes up again when the op is decided.
		wanted = append(wanted, moved.addresses()...)
	}
	return wanted
}

// readdress returns the link with the addresses that an edit asks for. It does not check whether they are available.
func (g *group) readdress(l Link, op *Op) (Link, error) {
	if !op.changesAddresses() {
		return l, nil
	}
	target, err := g.resolve(l, Address{Domain: op.Domain, Code: op.Code})
	if err != nil {
		return l, err
	}
	return g.editAliases(l.renamed(target), op)
}

// renamed returns the link with another address of its own. The old address becomes an alias.
func (l Link) renamed(target Alias) Link {
	if target.key() == l.key() {
		return l
	}
	l.Aliases = slices.Clone(l.Aliases)
	if i := l.aliasIndex(target.key()); i >= 0 {
		target = l.Aliases[i]
		l.Aliases = slices.Delete(l.Aliases, i, i+1)
	}
	l.Aliases = append(l.Aliases, l.ownAddress())
	l.Domain = target.Domain
	l.Code = target.Code
	l.Custom = target.Custom
	return l
}

// editAliases returns the link without the aliases that an op removes, and with those that it adds.
func (g *group) editAliases(l Link, op *Op) (Link, error) {
	l.Aliases = slices.Clone(l.Aliases)
	for _, given := range op.RemoveAliases {
		a, err := g.resolve(l, given)
		if err != nil {
			return l, err
		}
		i := l.aliasIndex(a.key())
		if i < 0 {
			return l, problem.New(
				http.StatusNotFound,
				"alias_not_found",
				"%s is not an alias of the link",
				a.ShortURL(),
			)
		}
		l.Aliases = slices.Delete(l.Aliases, i, i+1)
	}
	for _, given := range op.AddAliases {
		a, err := g.resolve(l, given)
		if err != nil {
			return l, err
		}
		if !l.hasAddress(a.key()) {
			l.Aliases = append(l.Aliases, a)
		}
	}
	return l, nil
}

// checkAddresses returns an error unless a link may have the addresses that it gains. For a link that is new or
// restored, before is zero.
func (g *group) checkAddresses(actor accounts.Actor, before, after Link) error {
	for _, a := range after.addresses() {
		if after.ForwardPath {
			if err := link.ValidateForwardingCode(a.Code); err != nil {
				return err
			}
		}
		if before.hasAddress(a.key()) {
			continue
		}
		if err := g.checkAvailable(actor, after.ID, a); err != nil {
			return err
		}
	}
	if len(after.Aliases) > len(before.Aliases) {
		if err := g.tx.RequireFeatures(link.FeatureAliases); err != nil {
			return err
		}
	}
	return after.checkAliasLimits()
}

// logLink appends a link's record to the change log under each of its addresses, and an empty record under each address
// that it has lost. It keeps the states of the keys and the rows of the aliases in step, and returns the link with the
// ids of those rows. For a new link, before is zero.
func (g *group) logLink(before, after Link) Link {
	firstSeq := g.tx.NextSeq()
	changedTags := slices.Concat(without(after.Tags, before.Tags), without(before.Tags, after.Tags))
	if before.ID == 0 {
		changedTags = nil
	}
	g.logAddress(before, after, after.ownAddress(), changedTags...)

	after.Aliases = slices.Clone(after.Aliases)
	for i, a := range after.Aliases {
		if a.id == 0 || before.deletedSeq != after.deletedSeq {
			after.Aliases[i].id = cmp.Or(a.id, g.tx.NextSeq())
			g.putAlias(before, after.ID, after.Aliases[i], after.deletedSeq)
		}
		g.logAddress(before, after, a)
	}
	if before.ID != 0 {
		g.logLostAddresses(before, after, firstSeq)
	}
	return after
}

// logAddress logs a link's record under one of its addresses.
func (g *group) logAddress(before, after Link, a Alias, changedTags ...string) {
	kind := wire.LinkChanged
	if before.ID == 0 && g.keys[a.key()].use == unused {
		kind = wire.LinkAdded
	}
	state := keyState{use: taken, Ref: Ref{ID: after.ID, Workspace: after.Workspace}}
	if after.Deleted() {
		state.use = useAfterDeletion(a)
	}
	g.keys[a.key()] = state
	g.noteOverlap(after, a)
	g.tx.AppendLink(kind, after.recordAt(a.key()), changedTags...)
}

// logLostAddresses deletes the aliases that a link no longer has. seq is the first change of the edit.
func (g *group) logLostAddresses(before, after Link, seq int64) {
	for _, a := range before.addresses() {
		staysOwn := a.id == 0 && a.key() == after.key()
		if staysOwn || after.aliasIndex(a.key()) >= 0 {
			continue
		}
		// Only the link's own address has no row yet, so at most one row takes this id.
		a.id = cmp.Or(a.id, seq)
		g.putAlias(before, after.ID, a, seq)
		// An alias that has become the link's own address has its record already. The addresses of a deleted link have
		// empty records, unless they are another link's by now.
		if a.key() != after.key() && !before.Deleted() {
			g.keys[a.key()] = keyState{use: useAfterDeletion(a), Ref: Ref{ID: after.ID, Workspace: after.Workspace}}
			g.tx.AppendLink(wire.LinkChanged, link.Record{Key: a.key()})
		}
	}
}

// putAlias notes an alias's row for saving.
func (g *group) putAlias(before Link, linkID int64, a Alias, deletedSeq int64) {
	row := aliasRow{Alias: a, link: linkID, since: g.now(), deletedSeq: deletedSeq}
	if a.key() == before.key() {
		row.since = before.CreatedAt
	}
	g.aliases[a.id] = row
	g.tx.NoteAlias(a.id)
}
