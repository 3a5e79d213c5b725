package policy

import (
	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// An Editor shows and changes the policy, the lists and the standings, for moderators and admins.
type Editor struct {
	db       *db.DB
	enforcer *Enforcer
	parties  *abuse.PartyFinder
}

// NewEditor returns an editor of the rules that an enforcer applies.
func NewEditor(d *db.DB, enforcer *Enforcer, parties *abuse.PartyFinder) *Editor {
	return &Editor{db: d, enforcer: enforcer, parties: parties}
}
