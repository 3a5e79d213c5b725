package serve

import (
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
)

// The pages that are the same for every link. None names it or its destination.
var (
	closed = map[link.State]page.Rendered{
		link.Deleted: page.Say("Link not found", "Check that the address is complete. Capital and small letters are not the same.",
			"链接不存在", "请检查地址是否完整，并注意区分大小写。").Render(),
		link.Disabled: page.Say("This link has been disabled", "It no longer leads anywhere. If you need what it led to, ask whoever sent it.",
			"链接已停用", "此链接已无法访问。如有需要，请联系发送者。").Render(),
		link.Expired: page.Say("This link has expired", "It was open for a limited time. Ask whoever sent it for a new one.",
			"链接已过期", "此链接已超过有效期，请向发送者索取新链接。").Render(),
		link.UsedUp: page.Say("This link has been used up", "It could be opened a limited number of times. Ask whoever sent it for a new one.",
			"链接次数已用完", "此链接的打开次数已达上限，请向发送者索取新链接。").Render(),
		link.Scheduled: page.Say("This link is not open yet", "It starts at a later time. Please come back then.",
			"链接尚未开放", "此链接将在稍后生效，请届时再来。").Render(),
	}
	unavailable = page.Unavailable().Render()

	inApp = page.Say("Open this link in your browser", "Tap ··· in the corner of the screen, and choose “Open in browser”. Or copy this address into your browser:",
		"请在浏览器中打开", "点击右上角的 ··· ，选择“在浏览器中打开”；或将下面的地址复制到浏览器：")
	askPassword   = page.Say("This link needs a password", "Ask whoever sent it if you don’t have one.", "此链接需要密码", "如果没有密码，请向发送者索取。")
	wrongPassword = page.Say("That password is wrong", "Capital and small letters are not the same. Try again.", "密码错误", "请注意区分大小写，然后重试。")
	confirm       = page.Say("Open this link?", "It can be opened a limited number of times, and going on uses one.",
		"要打开此链接吗？", "此链接的打开次数有限，继续将使用一次。")
	stalePass = page.Say("Your sign-in has run out", "Open the link again.", "登录已失效", "请重新打开链接。")

	previewPlain = page.Say("Where this link leads", "Go on only if you trust this address:", "此链接的去向", "请确认您信任以下地址后再继续：")
	previewYours = page.Say("Where this link leads you", "Other visitors may be sent elsewhere. Go on only if you trust this address:",
		"此链接将带您前往", "其他访问者可能会被带往别处。请确认您信任以下地址后再继续：")
	previewNone = page.Say("This link’s destination is private", "It is shown only to those who may open the link.",
		"此链接的去向不公开", "只有获准打开此链接的人才能看到。")
)

// Unavailable returns the 503 page by language, for nginx to send by itself.
func Unavailable() map[string][]byte { return unavailable }
