package columns_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
)

// parseFile returns what each row asks for, or the file's problem.
func parseFile(t *testing.T, text string, hints columns.Hints) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	table, err := sheet.Open(file, hints.Encoding)
	if err != nil {
		return err.Error()
	}
	layout, err := columns.Find(table, hints)
	if err != nil {
		return err.Error()
	}
	var rows []sheet.Row
	for r, err := range table.Rows(layout.Shape) {
		if err != nil {
			return err.Error()
		}
		if layout.See(r); layout.IsData(r) {
			rows = append(rows, r)
		}
	}
	if err := layout.Settle(); err != nil {
		return err.Error()
	}
	var lines []string
	for _, r := range rows {
		e, err := layout.Entry(r, time.UTC)
		addresses, misplaced := layout.Addresses(r)
		line := fmt.Sprint(
			e.URL.Value,
			" ",
			addresses,
			" ",
			e.Title.Value,
			" ",
			e.Tags.Value,
			" ",
			e.ExpiresAt.Value,
			" ",
			e.Clicks,
			" ",
			e.Disabled.Value,
		)
		if err != nil || misplaced != nil {
			line = fmt.Sprint("line ", r.Line, ": ", err, misplaced)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func mapped(pairs ...string) columns.Hints { return columns.Hints{Columns: pairs} }

func TestASheetMeansTheSameHoweverItIsSaved(t *testing.T) {
	const (
		clean = "url,code,title,tags,expires_at,clicks\n" +
			"\"https://example.com/a?b=1,2\",007,春季,x|y,2031-03-14,1204\nexample.com/c,,=d,,,\n"
		want = "https://example.com/a?b=1,2 [{ 007}] 春季 [x y] 2031-03-14T00:00:00Z 1204 false\n" +
			"example.com/c [{ }] =d []  0 false"
	)
	chinese := "名单\r\n导出自 https://crm.example/\r\n\r\n备用;到期时间;短码;长链接（必填）;标题;标签;点击量\r\n" +
		";2031/3/14 0:00;007;https://example.com/a?b=1,2;春季;x，y;1.204\r\n;;;;;;\r\n;永久;;example.com/c;=d\r\n"
	gb, err := simplifiedchinese.GB18030.NewEncoder().String(chinese)
	require.NoError(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).
		NewEncoder().
		String(strings.ReplaceAll(chinese, ";", "\t"))
	require.NoError(t, err)
	body := clean[strings.Index(clean, "\n")+1:]
	for text, hints := range map[string]columns.Hints{
		clean: {}, "\uFEFF" + chinese: {Encoding: "gb18030"}, gb: {Encoding: "GB18030"}, wide: {},
		"sep=,\nLink\n Long URL ,SHORT-CODE,Title,Tags,Expiry Date,Hits,,\n" +
			"\"https://example.com/a?b=1,2\",=\"007\", 春季 ,\"x,y\",14.03.2031,\"1,204\",,\nexample.com/c,,'=d\n": {},
		`{"URL": "https://example.com/a?b=1,2", "code": "007", "title": "春季", "tags": ["x", "y"], ` +
			`"expires": "14 Mar 2031", "clicks": 1.204e3}` + "\n\n" +
			`{"title": "=d", "url": "example.com/c", "code": null}`: {},
		"页面,券,名,tags,expires_at,clicks\n" + body: mapped("url=页面", "短码=b", "title=3"),
		body: mapped("url=A", "code=B", "title=C", "tags=D", "expires_at=E", "clicks=F"),
	} {
		assert.Equal(t, want, parseFile(t, text, hints), text)
	}
	assert.Contains(t, parseFile(t, gb, columns.Hints{}), "GBK (gb18030) for Chinese Excel")
}

func TestAListHasOneURLALine(t *testing.T) {
	const list = "https://example.com/?a=1,2\n\n# more\nexample.com/b;c\n"
	const want = "https://example.com/?a=1,2 [{ }]  []  0 false\nexample.com/b;c [{ }]  []  0 false"
	for _, above := range []string{"", "Links for Friday\n\n", "URL\n"} {
		assert.Equal(t, want, parseFile(t, above+list, columns.Hints{}))
	}
	assert.Contains(t, parseFile(t, "htp:/typo\n"+list, columns.Hints{}), "htp:/typo", "it is a bad row, and no title")
	assert.Contains(t, parseFile(t, "https://example.com/?a=1,2", columns.Hints{Format: "list"}), "?a=1,2 [")
}

func TestWhatIsAmbiguousOrWrongIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"https://example.com/a,Ana\nhttps://example.com/b,Bo\n": `the list format if each whole line is a URL, or column A if only "https://example.com/a" is`,
		"手机,页面\n138,https://example.com/a\n": `"手机", "页面"; choose the one with the destinations, ` +
			`such as column B`,
		"url,link\nexample.com/a,example.com/b\n":                     `"url" (column A) and "link" (column B)`,
		"url,expires\nexample.com/a,3/4/2031\n":                       `"3/4/2031" on line 2 can be read in two ways, and no other in its column settles it; choose the order of its dates`,
		"url,title\nhttps://example.com/?a=1,2,Spring\n":              "line 2: the row has 3 cells and the header 2",
		"url,code,clicks\nexample.com/a,a,1.5\n":                      "not a whole number",
		"url,created\nexample.com/a,2999-01-01\n":                     "not in the past",
		"url,password\nexample.com/a,secret\n":                        "the link has a password",
		"url,rules\nexample.com/a,\"[{\"\"devise\"\":1}]\"\n":         `unknown field "devise"`,
		"url,short url\nexample.com/a,https://go.example/\n":          "not a short URL with a code",
		"{\"url\": \"example.com/a\"}\n{\"url\": \"example.com/b\"\n": "line 2: the line is not one whole JSON object",

		"url,code,status\nexample.com/a,a,VIP\n": `line 2: "VIP" in the column "status" is not active`,

		// Without codes, these columns are about the recipient.
		"url,status,clicks,source\nexample.com/a,inactive,5,SMS\n":     "example.com/a [{ }]  []  0 false",
		"Short link,url\nhttps://go.example/%E6%B4%BB/,example.com/\n": "[{https://go.example 活}]",
		"url,title\n\"example.com/a\nexample.com/b\",\n":               "a row has one URL",
		"n,url\n1,example.com/a\nn,url,title\n2,example.com/b,x\n":     "example.com/a [",
		"n,url\n1,example.com/a\n2,www.example.com/b,link\n":           "example.com/a [",
		"example.com/a\nLink\nexample.com/b\n":                         "example.com/a [",
		"\n \n":                                                        "no rows",
	} {
		assert.Contains(t, parseFile(t, text, columns.Hints{}), want)
	}
	assert.Contains(
		t,
		parseFile(t, "url,expires\nexample.com/a,3/4/2031\n", columns.Hints{DateOrder: "dmy"}),
		"2031-04-03",
	)
	assert.Contains(t, parseFile(t, "url,code\nexample.com/a,10OFF\n", mapped("code=")), "[{ }]")
	assert.Contains(t, parseFile(t, "url,name\nexample.com/a,b\n", mapped("title=nome")), `no column "nome"`)
}
