package console

// suggestedTags is how many similar tags are suggested for a tag that no link has.
const suggestedTags = 8

// An unknownTag is a tag in the query that no link has, with the most similar tags of the workspace.
type unknownTag struct {
	Name    string
	Similar []string
}

// findUnknownTag returns the first tag in the page's query that no link has, or nil if there is none.
func (r *request) findUnknownTag() (*unknownTag, error) {
	for _, tag := range nonEmpty(r.query["tag"]) {
		known, err := r.Links.HasTag(r.ctx, r.actor, tag)
		if err != nil {
			return nil, err
		}
		if !known {
			similar, err := r.Links.SimilarTags(r.ctx, r.actor, tag, suggestedTags)
			return &unknownTag{Name: tag, Similar: similar}, err
		}
	}
	return nil, nil
}

// URLReplacingTag returns the page's URL with one of its tags replaced.
func (f *frame) URLReplacingTag(old, replacement string) string {
	tags := f.QueryValues("tag")
	for i, tag := range tags {
		if tag == old {
			tags[i] = replacement
		}
	}
	return f.CurrentURL("tag", tags, "after", "")
}

func (r router) addTagPages() {}
