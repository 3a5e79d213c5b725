package policy

import (
	"slices"
	"strings"
)

// shorteners has the most common public link shorteners, in the West and in China. An operator can refuse others
// with a feed or the block list.
var shorteners = strings.Fields(`
	adf.ly bit.do bit.ly bitly.com bl.ink buff.ly clck.ru cutt.ly dub.sh goo.gl is.gd j.mp kutt.it lnkd.in
	ouo.io ow.ly qrco.de rb.gy rebrand.ly s.id short.gy shorte.st shorturl.at t.co t.ly tiny.cc tinyurl.com v.gd
	985.so c1n.cn dwz.cn lihi.cc mrw.so ppt.cc pse.is reurl.cc sourl.cn suo.im t.cn url.cn
`)

func isShortener(host string) bool {
	return slices.ContainsFunc(shorteners, func(s string) bool {
		rest, found := strings.CutSuffix(host, s)
		return found && (rest == "" || strings.HasSuffix(rest, "."))
	})
}
