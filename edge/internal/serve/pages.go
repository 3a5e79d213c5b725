package serve

import (
	"net/http"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
)

// These pages are the same for every link, so their texts name neither a link nor a destination.
var (
	// inactivePages has the page for each state in which a link does not redirect.
	inactivePages = map[link.State]page.Rendered{
		link.Deleted: page.New(
			"Link not found",
			"Check that the address is complete. Capital and small letters are not the same.",
			"链接不存在",
			"请检查地址是否完整，并注意区分大小写。",
		).Render(),
		link.Disabled: page.New(
			"This link has been disabled",
			"It no longer leads anywhere. If you need what it led to, ask whoever sent it.",
			"链接已停用",
			"此链接已无法访问。如有需要，请联系发送者。",
		).Render(),
		link.Blocked: page.New(
			"This link has been blocked",
			"It broke the rules of this service. If you have entered a password or paid through it before, "+
				"change the password and tell your bank.",
			"链接已被封禁",
			"此链接违反了本服务的规定。如果您曾通过它输入密码或付款，请尽快修改密码并联系银行。",
		).Render(),
		link.InReview: page.New(
			"This link is waiting for review",
			"It opens once it has been approved. Please come back later.",
			"链接正在审核",
			"审核通过后即可访问，请稍后再来。",
		).Render(),
		link.Expired: page.New(
			"This link has expired",
			"It was open for a limited time. Ask whoever sent it for a new one.",
			"链接已过期",
			"此链接已超过有效期，请向发送者索取新链接。",
		).Render(),
		link.UsedUp: page.New(
			"This link has been used up",
			"It could be opened a limited number of times. Ask whoever sent it for a new one.",
			"链接次数已用完",
			"此链接的打开次数已达上限，请向发送者索取新链接。",
		).Render(),
		link.Scheduled: page.New(
			"This link is not open yet",
			"It starts at a later time. Please come back then.",
			"链接尚未开放",
			"此链接将在稍后生效，请届时再来。",
		).Render(),
	}
	unavailablePage = page.Unavailable().Render()

	openInBrowserPage = page.New(
		"Open this link in your browser",
		"Tap ··· in the corner of the screen, and choose “Open in browser”. Or copy this address into your browser:",
		"请在浏览器中打开",
		"点击右上角的 ··· ，选择“在浏览器中打开”；或将下面的地址复制到浏览器：",
	)
	passwordPage = page.New(
		"This link needs a password",
		"Ask whoever sent it if you don’t have one.",
		"此链接需要密码",
		"如果没有密码，请向发送者索取。",
	)
	wrongPasswordPage = page.New(
		"That password is wrong",
		"Capital and small letters are not the same. Try again.",
		"密码错误",
		"请注意区分大小写，然后重试。",
	)
	confirmPage = page.New("Open this link?", "It can be opened a limited number of times, and going on uses one.",
		"要打开此链接吗？", "此链接的打开次数有限，继续将使用一次。")
	unsafeLinkPage = page.New(
		"This link may be unsafe",
		"It is suspected of fraud, spam or malware. If you go on, enter no password, pay nothing and install nothing.",
		"此链接可能存在风险",
		"此链接涉嫌诈骗、垃圾信息或恶意软件。如要继续，请勿输入密码、付款或安装任何内容。",
	)
	tooManyMissesPage = page.New(
		"Too many requests",
		"Your network has asked for many links that don’t exist. Wait a minute, and then try again.",
		"请求过于频繁",
		"您所在的网络访问了大量不存在的链接，请等待一分钟后再试。",
	).Render()
	expiredPassPage = page.New("Your sign-in has run out", "Open the link again.", "登录已失效", "请重新打开链接。")

	previewPage = page.New(
		"Where this link leads",
		"Go on only if you trust this address:",
		"此链接的去向",
		"请确认您信任以下地址后再继续：",
	)
	perVisitorPreviewPage = page.New(
		"Where this link leads you",
		"Other visitors may be sent elsewhere. Go on only if you trust this address:",
		"此链接将带您前往",
		"其他访问者可能会被带往别处。请确认您信任以下地址后再继续：",
	)
	protectedPreviewPage = page.New(
		"This link’s destination is private",
		"It is shown only to those who may open the link.",
		"此链接的去向不公开",
		"只有获准打开此链接的人才能看到。",
	)

	reportPage = page.New(
		"Report a link",
		"Tell us of a short link that leads to fraud, spam or malware.",
		"举报链接",
		"如果短链接涉及诈骗、垃圾信息或恶意软件，请告诉我们。",
	)
	reportUnknownLinkPage = page.New(
		"We have no such link",
		"Paste the whole short link, and not the address that it leads to. Capital and small letters are not the same.",
		"未找到此链接",
		"请粘贴完整的短链接，而不是它跳转后的地址，并注意区分大小写。",
	)
	reportTooLongPage = page.New(
		"That is too long",
		"The details can have 2,000 characters, and the email address 200.",
		"内容过长",
		"详细说明最多 2000 字，邮箱最多 200 字。",
	)
	reportNotSentPage = page.New(
		"Your report was not sent",
		"The trouble is on our side. Please send it again in a minute.",
		"举报未能提交",
		"服务暂时不可用，请一分钟后重新提交。",
	)
	reportSentPage = page.New(
		"Thank you",
		"Your report has reached the people who run this service.",
		"感谢您的举报",
		"您的举报已送达本服务的管理员。",
	)
)

// Unavailable returns the 503 page by language, for nginx to send by itself.
func Unavailable() map[string][]byte { return unavailablePage }

// sendPage sends one of the visitor pages.
func (x *exchange) sendPage(p interface {
	Send(http.ResponseWriter, *http.Request, int) int
}, status int,
) int {
	return p.Send(x.w, x.r, status)
}
