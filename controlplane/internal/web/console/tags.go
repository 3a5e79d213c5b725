package console

// suggestedTags is how many tags are offered in place of one that no link has.
const suggestedTags = 8

// An unknownTag is one that was asked for and that no link has, with the workspace's tags that are most like it.
type unknownTag struct {
	Name    string
	Similar []string
}

// findUnknownTag returns nil if links have all the tags of the page's query.
func (r *request) findUnknownTag() (*unknownTag, error) {
	for _, tag := range nonEmpty(r.query["tag"]) {
		known, err := r.Links.HasTag(r.ctx, r.actor, tag)
		if err != nil {
			return nil, err
		}
		if !known {
			similar, err := r.Links.TagsLike(r.ctx, r.actor, tag, suggestedTags)
			return &unknownTag{tag, similar}, err
		}
	}
	return nil, nil
}

// URLReplacingTag returns the address of the page with one of its tags replaced.
func (f *frame) URLReplacingTag(old, replacement string) string {
	tags := f.QueryValues("tag")
	for i, tag := range tags {
		if tag == old {
			tags[i] = replacement
		}
	}
	return f.CurrentURL("tag", tags, "after", "")
}
