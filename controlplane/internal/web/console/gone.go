package console

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/problem"
)

// removable has the problems of a page whose subject may have been removed, as the Back button finds after a delete.
var removable = []string{"link_not_found", "job_not_found", "webhook_not_found", "domain_unknown"}

func (v *visit) isAboutRemoved(err error) bool {
	return v.workspace.ID != 0 && v.r.Method == http.MethodGet && slices.Contains(removable, problem.Code(err))
}

// gonePage says that its subject is no longer there, and leads to the list that it was in.
func (v *visit) gonePage() error {
	var page struct {
		List string
		// Deletion is known for a link.
		Deletion *audit.Entry
	}
	page.List = path.Dir((&frame{v: v}).Path())
	if strings.HasPrefix(page.List, "/links") || page.List == "/bulk" {
		page.List = "/links"
	}
	if v.refusal.Code == "link_not_found" {
		last, _, err := v.Links.History(v.ctx, v.actor, v.id(), "", 1)
		if err != nil {
			return err
		}
		page.Deletion = &last[0]
	}
	v.refusal = nil
	return v.render("gone", page)
}
