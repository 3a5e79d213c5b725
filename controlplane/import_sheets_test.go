package controlplane_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestAMarketerGetsTheSheetBackWithLinksAndLaterClicks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.call("PATCH", "/workspace", fields{"time_zone": "Asia/Shanghai"})
		p.call("POST", "/domains", fields{"domain": "sms.example"})
		const sheet = "春节名单\r\n\r\n手机;长链接;过期时间;话术\r\n" +
			"+8613800138000;example.com/a;;\"你好;\r\n再见\"\r\n;;;\r\n" +
			"007;example.com/a;2031/2/1 0:00\r\n" +
			"3;javascript:x;;=1+1\r\n4;example.com/b;;\r\n"
		gb, err := simplifiedchinese.GB18030.NewEncoder().String(sheet)
		require.NoError(t, err)
		const settings = "tag=sms&expires_at=2030-06-01&domain=sms.example&encoding=gb18030"
		assert.Contains(t, p.startImport("", gb).Detail, "GBK (gb18030) for Chinese Excel")
		const counts = "done: 3 created, 0 updated, 0 unchanged, failed [{8 url_scheme}]"
		assert.Equal(t, counts, p.runImport(settings+"&dry_run=true", gb).counts())
		assert.Zero(t, p.countLinks())

		j := p.runImport(settings, gb)
		assert.Equal(t, counts, j.counts())
		var page struct{ Links []testbed.Link }
		require.NoError(t, p.Call(t.Context(), "GET", "/api/v1/links?tag=sms&domain=sms.example", nil, &page))
		require.Len(t, page.Links, 3)
		first := page.Links[2]
		second := page.Links[1]
		third := page.Links[0]
		assert.Equal(
			t,
			"2030-05-31T16:00:00Z 2031-01-31T16:00:00Z",
			p.linkFields(first.ShortURL, "expires_at")+" "+p.linkFields(second.ShortURL, "expires_at"),
		)
		back, err := simplifiedchinese.GB18030.NewDecoder().String(p.importResult(j, "clicks=false"))
		require.NoError(t, err)
		assert.Equal(
			t,
			fmt.Sprintf(
				"春节名单\r\n\r\n手机;长链接;过期时间;话术;短链接;错误\r\n+8613800138000;example.com/a;;\"你好;\r\n再见\";%s;\r\n;;;\r\n"+
					"007;example.com/a;2031/2/1 0:00;;%s;\r\n3;javascript:x;;'=1+1;;a link can never lead to a javascript: URL\r\n4;example.com/b;;;%s;\r\n",
				first.ShortURL,
				second.ShortURL,
				third.ShortURL,
			),
			back,
		)
		assert.Regexp(
			t,
			`^[^\n]+\n3;javascript:x;;=1\+1;;;;a link[^\n]+\n$`,
			p.importResult(j, "failed=true&verbatim=true"),
		)

		// The earliest click may be counted last, and a bot's click is never the first click.
		s := p.newClickSender()
		noon := time.Now().UTC().Truncate(24 * time.Hour).Add(-20 * time.Hour)
		s.click(second, noon.Add(time.Hour), 2, labels{})
		s.click(third, noon, 1, labels{wire.Bot: "preview"})
		s.flush()
		s.click(second, noon, 1, labels{})
		s.click(second, noon.Add(-time.Hour), 1, labels{wire.Bot: "preview"})
		s.flush()
		s.click(second, noon.Add(2*time.Hour), 1, labels{})
		s.flush()
		rows := strings.Split(p.importResult(j, "format=tsv"), "\n")
		assert.Contains(
			t,
			rows,
			"007\texample.com/a\t2031/2/1 0:00\t\t"+second.ShortURL+"\t4\t"+noon.Format(time.DateOnly)+" 12:00:00\t",
		)
		assert.Contains(t, rows, "4\texample.com/b\t\t\t"+third.ShortURL+"\t0\t\t")
		assert.Contains(
			t,
			p.importResult(j, "format=jsonl"),
			`{"手机":"4","长链接":"example.com/b","短链接":"`+third.ShortURL+`","点击次数":0}`,
		)
		assert.Equal(
			t,
			fields{"rows": 3.0, "clicked": 1.0, "share": 1.0 / 3, "clicks": 4.0},
			p.call("GET", "/imports/"+j.ID+"/clicks", nil),
		)

		for _, reader := range []*plane{p.withNewKey("stats:read"), p.withNewKey("moderate")} {
			assert.Equal(t, "forbidden", reader.problemCode("GET", "/imports/"+j.ID+"/result", nil))
			assert.Equal(t, "forbidden", reader.startImport("", "example.com").Code)
		}
		p.call("DELETE", "/imports/"+j.ID, nil)
		assert.Equal(t, "job_not_found", p.problemCode("GET", "/imports/"+j.ID+"/result", nil))
		p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM bulk_parts WHERE job_id = ?`, j.ID) == 0 })
		assert.EqualValues(t, 3, p.countLinks())
	})
}

func TestAWorkbookComesBackWithAllThatItHad(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	book := excelize.NewFile()
	must := func(errs ...error) {
		for _, err := range errs {
			require.NoError(t, err)
		}
	}
	style := func(s excelize.Style) int {
		id, err := book.NewStyle(&s)
		must(err)
		return id
	}
	_, err := book.NewSheet("名单")
	date := style(excelize.Style{CustomNumFmt: new("dd/mm/yy"), Font: &excelize.Font{Bold: true}})
	must(
		err,
		book.SetCellValue("Sheet1", "A1", "Read me"),
		book.SetCellValue("名单", "A1", "Spring"),
		book.MergeCell("名单", "A1", "C1"),
		book.SetSheetRow("名单", "A3", &[]any{"Phone", "Destination", "Expires", "Code", "Twice"}),
		book.SetSheetRow(
			"名单",
			"A4",
			&[]any{13800138000, "example.com/a", time.Date(2031, 3, 4, 18, 30, 0, 0, time.UTC), 7},
		),
		book.SetCellFormula("名单", "E4", "A4*2"),
		book.SetCellStyle("名单", "C4", "C4", date),
		book.SetCellStyle("名单", "F4", "H4", date),
		book.SetCellStyle("名单", "D4", "D4", style(excelize.Style{CustomNumFmt: new("000")})),
	)
	file, err := book.WriteToBuffer()
	must(err)

	j := p.runImport("", file.String())
	assert.Equal(t, "2031-03-04T18:30:00Z", p.linkFields("sho.rt/007", "expires_at"))
	back, err := excelize.OpenReader(strings.NewReader(p.importResult(j, "")))
	must(err)
	rows, err1 := back.GetRows("名单")
	formula, err2 := back.GetCellFormula("名单", "E4")
	kept, err3 := back.GetCellStyle("名单", "C4")
	must(err1, err2, err3)
	assert.Equal(t, [][]string{
		{"Spring"}, nil, {"Phone", "Destination", "Expires", "Code", "Twice", "short_url", "clicks", "first_click"},
		{"13800138000", "example.com/a", "04/03/31", "007", "", "https://sho.rt/007", "0"},
	}, rows)
	assert.Equal(t, []any{"A4*2", date, []string{"Sheet1", "名单"}}, []any{formula, kept, back.GetSheetList()})
	must(
		book.SetSheetRow("Sheet1", "A1", &[]any{"url", "code"}),
		book.SetSheetCol("Sheet1", "B2", &[]any{"a", "b", "c", "d"}),
		book.SetSheetCol("Sheet1", "A2", &[]any{"example.com/sale", "https://example.com/edited"}),
		book.SetCellHyperLink("Sheet1", "A2", "https://example.com/sale?u=1", "External"),
		book.SetCellHyperLink("Sheet1", "A3", "https://example.com/stale", "External"),
		book.SetCellFormula("Sheet1", "A4", `HYPERLINK("https://example.com/?u=3","Open")`),
		book.SetCellFormula("Sheet1", "A5", `HYPERLINK(A3&"?u=4","example.com")`),
	)
	file, err = book.WriteToBuffer()
	must(err)
	assert.Equal(
		t,
		"done: 3 created, 0 updated, 0 unchanged, failed [{5 url_invalid}]",
		p.runImport("", file.String()).counts(),
	)
	assert.Equal(t, []string{"https://example.com/sale?u=1", "https://example.com/edited", "https://example.com/?u=3"},
		[]string{p.linkFields("sho.rt/a", "url"), p.linkFields("sho.rt/b", "url"), p.linkFields("sho.rt/c", "url")})
	assert.Equal(t, "sheet_unknown", p.startImport("sheet=other", file.String()).Code)
}
