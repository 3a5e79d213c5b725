package client

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// erasureFlags are the flags of the commands that start an erasure.
type erasureFlags struct {
	Yes      bool          `short:"y" help:"Do not ask for confirmation."`
	Evidence bool          `help:"Erase even the evidence of an abuse case. Only an admin may do this."`
	Wait     time.Duration `default:"2m" placeholder:"DURATION" help:"How long to wait for the erasure to finish. With 0, the command only starts it."`
}

// start asks for confirmation, starts an erasure at a path of the API, and follows it.
func (f erasureFlags) start(ctx context.Context, api apiClient, path, warning string) error {
	if !f.Yes {
		fmt.Fprintln(os.Stderr, escapeControls(warning), "This cannot be undone.")
		if !confirm(ctx) {
			return usageErrorf("nothing was erased; --yes goes ahead")
		}
	}
	var e object
	if err := api.call(ctx, post(path+"/erase", fields{"evidence": f.Evidence}), &e); err != nil {
		return err
	}
	wait := f.Wait
	if !api.isAccepted(ctx) { // The erasure may have deleted the caller's own key.
		wait = 0
	}
	return api.followErasure(ctx, e, wait)
}

// isAccepted reports whether the server still accepts the key.
func (s apiClient) isAccepted(ctx context.Context) bool {
	s.JSON = false // The refusal is not the command's result, so it must not be printed.
	return s.call(ctx, get("/me", nil)) == nil
}

// followErasure waits for an erasure and prints it. It fails if it was asked to wait and the erasure is not done.
func (s apiClient) followErasure(ctx context.Context, e object, wait time.Duration) error {
	id := e.text("id")
	for deadline := time.Now().Add(wait); e.text("state") != "done" && time.Now().Before(deadline); {
		if !loop.Sleep(ctx, 250*time.Millisecond) {
			return ctx.Err()
		}
		e = nil
		if err := s.call(ctx, get(apiPath("erasures", id), nil), &e); err != nil {
			return err
		}
	}
	if s.JSON {
		fmt.Printf("%s\n", plainjson.Encode(e))
	} else {
		detailsPrinter("id", "kind", "subject_id", "state", "step", "error", "created_at", "finished_at")(e)
	}
	if wait > 0 && e.text("state") != "done" {
		return exitErrorf(
			exitUnconfirmed,
			"the erasure goes on; to see it through: edgelink erasures %s --wait 10m",
			id,
		)
	}
	return nil
}

type erase struct {
	erasureFlags
	linkArg
}

func (c *erase) Run(ctx context.Context) error {
	id, err := c.findLink(ctx)
	if err != nil {
		return err
	}
	warning := fmt.Sprintf("This deletes the link %s, and removes its destinations and texts from everywhere.", c.Link)
	return c.start(ctx, c.apiClient, apiPath("links", id), warning)
}

// findLink returns the id of the live link that the argument names, or else that of a deleted one.
func (c *erase) findLink(ctx context.Context) (string, error) {
	live, err := c.linksNamed(ctx, strings.TrimSpace(c.Link), "")
	switch {
	case err != nil:
		return "", err
	case len(live) > 0 || strings.TrimSpace(c.Link) == "":
		return c.linkID(ctx, c.Link)
	default:
		return c.deletedLinkID(ctx, c.Link)
	}
}

type eraseUser struct {
	Email string `arg:"" help:"The user's email address or id."`
	erasureFlags
	apiClient
}

func (c *eraseUser) Run(ctx context.Context) error {
	warning := fmt.Sprintf("This deletes the user %s, and removes their address and name from everywhere.", c.Email)
	return c.start(ctx, c.apiClient, apiPath("users", c.Email), warning)
}

type eraseWorkspace struct {
	Name string `arg:"" help:"The workspace's name or id."`
	erasureFlags
	apiClient
}

func (c *eraseWorkspace) Run(ctx context.Context) error {
	c.Workspace = "" // The erasure cannot be followed from inside the workspace that it removes.
	warning := fmt.Sprintf("This deletes the workspace %s with all its links, domains and statistics.", c.Name)
	return c.start(ctx, c.apiClient, apiPath("workspaces", c.Name), warning)
}

type erasures struct {
	ID   string        `arg:"" optional:"" help:"The erasure to show. Without it, the newest erasures are listed."`
	Wait time.Duration `placeholder:"DURATION" help:"How long to wait for the erasure to finish, as 1m."`
	apiClient
}

func (c *erasures) Run(ctx context.Context) error {
	if c.ID == "" && c.Wait != 0 {
		return usageErrorf("--wait needs the id of an erasure")
	}
	if c.ID == "" {
		columns := []string{"id", "kind", "subject_id", "created_at", "state", "step"}
		return c.callAndPrint(ctx, get("/erasures", nil), tablePrinter("erasures", columns...))
	}
	var e object
	if err := c.call(ctx, get(apiPath("erasures", c.ID), nil), &e); err != nil {
		return err
	}
	return c.followErasure(ctx, e, c.Wait)
}
