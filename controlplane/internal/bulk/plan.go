package bulk

import (
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// A Plan is what a job is to do. It is stored as JSON when the job starts, and never changes afterwards.
type Plan struct {
	Creator   audit.Who `json:"creator"`
	Total     int       `json:"total" doc:"The number of rows of an import, or of links of a bulk edit."`
	Parts     int       `json:"parts" doc:"The number of commits that the job takes."`
	Edit      *Edit     `json:"edit,omitempty"`
	TagAction TagAction `json:"tag_action,omitempty" enum:"rename,merge,delete" doc:"Set if the job replaces the edit's remove_tags with its add_tags on all links, deleted ones included."`
	Undoes    int64     `json:"undoes,string,omitempty" doc:"The id of the bulk delete whose links the job restores."`

	// The remaining fields are only set for an import.

	Settings
	Layout       *columns.Layout `json:"layout,omitempty"`
	TimeZone     string          `json:"time_zone,omitempty" doc:"The time zone in which the file's dates are read."`
	AddedDomains []string        `json:"added_domains,omitempty"`
	Repeats      int64           `json:"repeats,string,omitempty" doc:"The id of the earlier import that this one repeats. A row that is equal to an earlier row gets that row's links."`
}

// A TagAction is what a job does to tags as a whole.
type TagAction string

// A rename to a tag that exists is a merge.
const (
	RenameTag  TagAction = "rename"
	MergeTags  TagAction = "merge"
	DeleteTags TagAction = "delete"
)

// Settings are the options of an import, which apply to all its rows.
type Settings struct {
	Tags      []string `query:"tag,explode" json:"tags,omitempty" doc:"A tag to add to each link. The parameter may be repeated."`
	Domain    string   `query:"domain" json:"domain,omitempty" doc:"The short domain of all links. It replaces any short domain in the file."`
	ExpiresAt string   `query:"expires_at" json:"expires_at,omitempty" doc:"The expiry of the rows that have none: a date, a time, or a duration such as 30d. A time without a zone is in the workspace's time zone."`
	Codes     string   `query:"codes" json:"codes,omitempty" enum:"random,domain" doc:"How codes are made for the rows that have none. random, the default, makes codes of at least ten characters, which nobody can guess. domain uses the short domain's own strategy."`
	Overwrite bool     `query:"overwrite" json:"overwrite,omitempty" doc:"Edit the workspace's link that has a row's code, or that the row got in an earlier import."`
	New       bool     `query:"new" json:"new,omitempty" doc:"Make new links, even if the file has been imported before."`
	DryRun    bool     `query:"dry_run" json:"dry_run,omitempty" doc:"Only report what would happen."`
}

// An Edit is a change to all the links that pass a filter.
type Edit struct {
	Filter links.Filter `json:"filter,omitzero"`
	All    bool         `json:"all,omitempty" doc:"Select all the workspace's links. An edit without a filter needs this."`

	Set        FieldValues  `json:"set,omitempty" doc:"The fields to set. Null clears a field. Of utm, preview and metadata, only the given members change. A job shows a password as (hidden)."`
	Domain     string       `json:"domain,omitempty" doc:"Move the links to this short domain. Each keeps its code, and its old address as an alias."`
	AddTags    []string     `json:"add_tags,omitempty"`
	RemoveTags []string     `json:"remove_tags,omitempty"`
	ExpiresAt  string       `json:"expires_at,omitempty" doc:"The new expiry: a date, a time, a duration such as 30d, or never."`
	Replace    *Replacement `json:"replace,omitempty" doc:"Replace a prefix in the url, the rules, the split and the fallback. The edit then selects only the links that have the prefix."`
	Disabled   *bool        `json:"disabled,omitempty"`
	Reason     string       `json:"reason,omitempty" maxLength:"500" doc:"The reason for disabling the links."`
	Abuse      *bool        `json:"abuse,omitempty" doc:"When links are disabled, this means the same as for a single link. When links are enabled, false skips the links that are stopped as abuse."`
	Delete     bool         `json:"delete,omitempty"`
	Restore    bool         `json:"restore,omitempty" doc:"Bring deleted links back. The filter then selects among the deleted links."`
}

// A Replacement replaces a prefix of destination URLs.
type Replacement struct {
	From string `json:"from" doc:"The prefix to replace. A prefix that ends in a letter or a digit must end a segment, so /sale is not a prefix of /sale2."`
	To   string `json:"to"`
}
