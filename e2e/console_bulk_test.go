package e2e

import "testing"

func TestTagsAndDeletedLinksAreManagedInTheBrowser(t *testing.T) {
	b, _ := firstRun(t)
	list := b.evalString("location.href")
	b.click("=Code and tags")
	b.fill("url", "https://example.com/spring", "code", "spring", "tags", "sms, 2031/春")
	b.follow("=Shorten")

	b.open(b.evalString(`location.href.replace(/links.*/, "tags")`))
	b.checkPage("tags")
	b.click("=Rename or merge")
	b.fill("to", "sms")
	b.follow(".button.primary")
	b.awaitText("h1", "Merge tags")
	b.awaitText("#job .badge", "Done")

	b.open(list)
	b.click("=This page")
	b.checkPage("bulk-actions")
	b.follow("=Edit")
	b.checkPage("bulk-fields")
	b.fill("title", "Spring sale")
	b.follow("#apply")
	b.awaitText("#job", "Spring sale")

	b.open(list)
	b.click("=This page")
	b.follow("=Delete")
	b.follow("#apply")
	b.awaitText("#undo", "Undo")

	b.open(list)
	b.follow("=Deleted links")
	b.checkPage("deleted-links")
	b.follow("a.restore")
	b.follow("#apply")
	b.awaitText("#job", "Active")
}
