package console

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/problem"
)

// removedCodes are the problem codes of a page whose resource may have been removed, as happens when the user presses
// Back after a delete.
var removedCodes = []string{"link_not_found", "job_not_found", "webhook_not_found", "domain_unknown"}

func (r *request) isRemovedResource(err error) bool {
	return r.workspace.ID != 0 && r.http.Method == http.MethodGet && slices.Contains(removedCodes, problem.Code(err))
}

// gonePage says that the resource no longer exists, and links to the list that it was in.
func (r *request) gonePage() error {
	var page struct {
		List string
		// Link is a deleted link, and Deletion the newest entry of its history. Deletion is nil for other resources.
		Link     links.Link
		Deletion *audit.Entry
	}
	page.List = path.Dir((&frame{req: r}).Path())
	if strings.HasPrefix(page.List, "/links") || page.List == "/bulk" {
		page.List = "/links"
	}
	if r.problem.Code == "link_not_found" {
		last, _, err := r.Links.History(r.ctx, r.actor, r.pathID(), "", 1)
		if err != nil {
			return err
		}
		page.Deletion = &last[0]
		page.Link, err = r.linkEvenIfDeleted()
		if err != nil {
			return err
		}
	}
	r.problem = nil
	return r.render("gone", page)
}
