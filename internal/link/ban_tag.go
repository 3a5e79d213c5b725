package link

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/twmb/murmur3"
)

// A BanTag is a short hash of what a ban selects. A ban can match only the links that have its tag, so a tier that
// cannot evaluate bans may still answer for all other links. Edges store tags on their disks, so a change to how tags
// are computed needs a new format version of the link store.
type BanTag uint16

// These seeds keep the kinds of tag apart.
const (
	workspaceTag uint32 = iota
	creatorTag
	apiKeyTag
	hostTag
	siteTag
)

// Tag returns the ban's tag. It returns false for a ban that no tag can stand for, such as "*.com".
func (b Ban) Tag() (BanTag, bool) {
	host := b.Pattern.Host()
	switch {
	case b.Workspace != 0:
		return tagOfID(workspaceTag, b.Workspace), true
	case b.Creator != 0:
		return tagOfID(creatorTag, b.Creator), true
	case b.APIKey != 0:
		return tagOfID(apiKeyTag, b.APIKey), true
	case !strings.ContainsAny(host, ".:"):
		return 0, false
	case b.Pattern.HasSubdomains():
		return tagOfText(siteTag, lastTwoLabels(host)), true
	}
	return tagOfText(hostTag, TrimWWW(host)), true
}

// BanTags returns the tags of all bans that could match the link, in ascending order.
func (r Record) BanTags() []BanTag {
	tags := make([]BanTag, 0, 5)
	for _, o := range [...]Owner{{Workspace: r.Workspace}, {Creator: r.Creator}, {APIKey: r.APIKey}} {
		if tag, ok := (Ban{Owner: o}).Tag(); ok {
			tags = append(tags, tag)
		}
	}
	for _, destination := range r.Destinations() {
		host := HostOf(destination)
		tags = append(tags, tagOfText(hostTag, TrimWWW(host)), tagOfText(siteTag, lastTwoLabels(host)))
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func tagOfID(seed uint32, id int64) BanTag {
	return BanTag(murmur3.SeedSum32(seed, binary.LittleEndian.AppendUint64(nil, uint64(id))))
}

func tagOfText(seed uint32, text string) BanTag { return BanTag(murmur3.SeedStringSum32(seed, text)) }

// lastTwoLabels returns "example.com" for "a.b.example.com".
func lastTwoLabels(host string) string {
	lastDot := max(0, strings.LastIndexByte(host, '.'))
	return host[strings.LastIndexByte(host[:lastDot], '.')+1:]
}
