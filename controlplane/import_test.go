package controlplane_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

// A job is as the API shows it or, with a Code, the problem in its place.
type job struct {
	ID, State, Error, Code, Detail, Repeats          string
	Total, Done, Created, Updated, Unchanged, Failed int
	Problems                                         []struct {
		Line int
		Code string
	}
	AddedDomains []string `json:"added_domains"`
}

func (j job) counts() string {
	return fmt.Sprintf(
		"%s: %d created, %d updated, %d unchanged, failed %v",
		j.State,
		j.Created,
		j.Updated,
		j.Unchanged,
		j.Problems,
	)
}

func (p *plane) upload(query, file string) (j job) {
	p.Helper()
	r, err := testbed.Send(
		p.Context(),
		"POST",
		p.URL+"/api/v1/imports?"+query,
		[]byte(file),
		append([]string{"Authorization", "Bearer " + p.Key}, p.Headers...)...)
	require.NoError(p, err)
	require.NoError(p, json.Unmarshal([]byte(r.Body), &j))
	return j
}

func (p *plane) await(collection string, j job) job {
	p.Helper()
	require.Empty(p, j.Detail)
	p.eventually(func() bool {
		return p.Call(p.Context(), "GET", "/api/v1/"+collection+"/"+j.ID, nil, &j) != nil || j.State != "running"
	})
	return j
}

func (p *plane) load(query, file string) job {
	p.Helper()
	return p.await("imports", p.upload(query, file))
}

func (p *plane) result(j job, query string) string {
	return p.text("/imports/" + j.ID + "/result?" + query)
}

// at returns some fields of the link with a short URL.
func (p *plane) at(shortURL string, names ...string) string {
	p.Helper()
	found := p.call("GET", "/links?short_url="+url.QueryEscape(shortURL), nil)["links"].([]any)
	require.Len(p, found, 1, shortURL)
	var values []string
	for _, name := range names {
		values = append(values, fmt.Sprint(found[0].(fields)[name]))
	}
	return strings.Join(values, " ")
}

func (p *plane) count() int64 { return p.number(`SELECT COUNT(*) FROM links WHERE deleted_seq = 0`) }

func TestAMarketerGetsTheSheetBackWithLinksAndLaterClicks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.call("PATCH", "/workspace", fields{"time_zone": "Asia/Shanghai"})
		p.call("POST", "/domains", fields{"domain": "sms.example"})
		const sheet = "春节名单\r\n\r\n手机;长链接;过期时间;话术\r\n+8613800138000;example.com/a;;\"你好;\r\n再见\"\r\n;;;\r\n007;example.com/a;2031/2/1 0:00\r\n" +
			"3;javascript:x;;=1+1\r\n4;example.com/b;;\r\n"
		gb, err := simplifiedchinese.GB18030.NewEncoder().String(sheet)
		require.NoError(t, err)
		const settings = "tag=sms&expires_at=2030-06-01&domain=sms.example&encoding=gb18030"
		assert.Contains(t, p.upload("", gb).Detail, "--encoding gb18030")
		const counts = "done: 3 created, 0 updated, 0 unchanged, failed [{8 url_scheme}]"
		assert.Equal(t, counts, p.load(settings+"&dry_run=true", gb).counts())
		assert.Zero(t, p.count())

		j := p.load(settings, gb)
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
			p.at(first.ShortURL, "expires_at")+" "+p.at(second.ShortURL, "expires_at"),
		)
		back, err := simplifiedchinese.GB18030.NewDecoder().String(p.result(j, "clicks=false"))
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
		assert.Regexp(t, `^[^\n]+\n3;javascript:x;;=1\+1;;;;a link[^\n]+\n$`, p.result(j, "failed=true&verbatim=true"))

		// The first click may be counted last, and a bot's is none.
		s := p.sender()
		noon := time.Now().UTC().Truncate(24 * time.Hour).Add(-20 * time.Hour)
		s.click(second, noon.Add(time.Hour), 2, labels{})
		s.click(third, noon, 1, labels{wire.Bot: "preview"})
		s.ship()
		s.click(second, noon, 1, labels{})
		s.click(second, noon.Add(-time.Hour), 1, labels{wire.Bot: "preview"})
		s.ship()
		s.click(second, noon.Add(2*time.Hour), 1, labels{})
		s.ship()
		rows := strings.Split(p.result(j, "format=tsv"), "\n")
		assert.Contains(
			t,
			rows,
			"007\texample.com/a\t2031/2/1 0:00\t\t"+second.ShortURL+"\t4\t"+noon.Format(time.DateOnly)+" 12:00:00\t",
		)
		assert.Contains(t, rows, "4\texample.com/b\t\t\t"+third.ShortURL+"\t0\t\t")
		assert.Contains(
			t,
			p.result(j, "format=jsonl"),
			`{"手机":"4","长链接":"example.com/b","短链接":"`+third.ShortURL+`","点击次数":0}`,
		)
		assert.Equal(
			t,
			fields{"rows": 3.0, "clicked": 1.0, "share": 1.0 / 3, "clicks": 4.0},
			p.call("GET", "/imports/"+j.ID+"/clicks", nil),
		)

		for _, reader := range []*plane{p.key("stats:read"), p.key("moderate")} {
			assert.Equal(t, "forbidden", reader.refusal("GET", "/imports/"+j.ID+"/result", nil))
			assert.Equal(t, "forbidden", reader.upload("", "example.com").Code)
		}
		p.call("DELETE", "/imports/"+j.ID, nil)
		assert.Equal(t, "job_not_found", p.refusal("GET", "/imports/"+j.ID+"/result", nil))
		p.eventually(func() bool { return p.number(`SELECT COUNT(*) FROM bulk_parts WHERE job_id = ?`, j.ID) == 0 })
		assert.EqualValues(t, 3, p.count())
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
		book.SetCellFormula(
			"名单",
			"E4",
			"A4*2",
		),
		book.SetCellStyle("名单", "C4", "C4", date),
		book.SetCellStyle("名单", "F4", "H4", date),
		book.SetCellStyle("名单", "D4", "D4", style(excelize.Style{CustomNumFmt: new("000")})),
	)
	file, err := book.WriteToBuffer()
	must(err)

	j := p.load("", file.String())
	assert.Equal(t, "2031-03-04T18:30:00Z", p.at("sho.rt/007", "expires_at"))
	back, err := excelize.OpenReader(strings.NewReader(p.result(j, "")))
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
		book.SetCellHyperLink(
			"Sheet1",
			"A2",
			"https://example.com/sale?u=1",
			"External",
		),
		book.SetCellHyperLink("Sheet1", "A3", "https://example.com/stale", "External"),
		book.SetCellFormula(
			"Sheet1",
			"A4",
			`HYPERLINK("https://example.com/?u=3","Open")`,
		),
		book.SetCellFormula("Sheet1", "A5", `HYPERLINK(A3&"?u=4","example.com")`),
	)
	file, err = book.WriteToBuffer()
	must(err)
	assert.Equal(
		t,
		"done: 3 created, 0 updated, 0 unchanged, failed [{5 url_invalid}]",
		p.load("", file.String()).counts(),
	)
	assert.Equal(t, []string{"https://example.com/sale?u=1", "https://example.com/edited", "https://example.com/?u=3"},
		[]string{p.at("sho.rt/a", "url"), p.at("sho.rt/b", "url"), p.at("sho.rt/c", "url")})
	assert.Equal(t, "sheet_unknown", p.upload("sheet=other", file.String()).Code)
}

func TestPrintedLinksMoveInFromOtherShorteners(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		const bitly = "Link,Custom Link,Date Created,Title,Destination URL,,Engagements Max History (2/1/2024 - 7/31/2025),Status\n" +
			"https://old.example/Qw3rTy,https://old.example/autumn,10/2/2024,\"Autumn, 1\",https://example.com/a,,\"2,500\",Active\n" +
			"https://old.example/qw3rty,,1/5/2023,Gone,https://example.com/b,,3,Deleted\n" +
			"https://bit.ly/9zZz,old.example/kept,1/5/2023,,https://example.com/c,,11,Active\n"
		assert.Equal(
			t,
			"done: 0 created, 0 updated, 0 unchanged, failed [{2 domain_unknown} {3 domain_unknown} {4 domain_unknown}]",
			p.key().load("", bitly).counts(),
		)
		dry := p.load("dry_run=true", bitly)
		assert.Equal(t, []string{"sho.rt*"}, p.domains())
		j := p.load("", bitly)
		assert.Equal(
			t,
			"done: 2 created, 0 updated, 0 unchanged, failed [{4 domain_unknown}] [https://old.example]",
			fmt.Sprint(j.counts(), " ", j.AddedDomains),
		)
		assert.Equal(t, []any{j.counts(), j.AddedDomains}, []any{dry.counts(), dry.AddedDomains})
		assert.Equal(t, 2, p.load("", bitly).Unchanged)
		for _, file := range []string{
			"Bitlink,Custom Bitlink,Date Created,Title,Long URL,Clicks for date range,Clicks for all time,Status\nold.example/1Zx,,02/11/2020,Map,https://example.com/d#e,1,60,Active",
			`"createdAt","domain","shortCode","shortUrl","longUrl","title","tags","visits"` + "\n" +
				`"2023-02-01T08:00:00+08:00","","Wifi","https://old.example/Wifi","https://example.com/e","WLAN","a,b|c",9`,
			"Short link,Destination URL,Clicks,Created at\nhttps://old.example/beta,https://example.com/f,12,2024-05-06T07:08:09.000Z",
		} {
			assert.Equal(t, 1, p.load("", file).Created, file)
		}
		assert.Equal(
			t,
			2,
			p.load(
				"domain=old.example",
				"source,target,hits\n/0042/,https://example.com/%2B,4\n/42/,https://example.com/g,0",
			).Created,
		)
		for code, want := range map[string]string{
			"Qw3rTy": "a Autumn, 1 [] active 2500 2024-10-02T00:00:00Z", "autumn": "a Autumn, 1 [] active 0 2024-10-02T00:00:00Z",
			"qw3rty": "b Gone [] disabled 3 2023-01-05T00:00:00Z", "kept": "c  [] active 11 2023-01-05T00:00:00Z",
			"1Zx": "d#e Map [] active 60 2020-02-11T00:00:00Z", "Wifi": "e WLAN [a,b c] active 9 2023-02-01T00:00:00Z",
			"beta": "f  [] active 12 2024-05-06T07:08:09Z", "0042": "%2B  [] active 4",
		} {
			assert.Contains(
				t,
				p.at("old.example/"+code, "url", "title", "tags", "state", "clicks", "created_at"),
				"https://example.com/"+want,
			)
		}
		codes, _ := p.list("sort=clicks&limit=2")
		assert.Equal(t, []string{"Qw3rTy", "1Zx"}, codes)

		s := p.sender()
		id := p.at("old.example/Wifi", "id")
		s.click(testbed.Link{ID: id, Domain: "old.example", Code: "Wifi"}, time.Now(), 1, labels{})
		s.ship()
		report := p.call("GET", "/links/"+id+"/stats", nil)
		assert.Equal(
			t,
			"10 9 1 9",
			fmt.Sprint(
				p.at("old.example/Wifi", "clicks", "earlier_clicks"),
				" ",
				report["clicks"],
				report["earlier_clicks"],
			),
		)
	})
}

func TestATakenCodeIsOverwrittenOnlyWhenAsked(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.team("Others").link("POST", "", fields{"url": "example.com/theirs", "code": "theirs"})
		ours := p.link(
			"POST",
			"",
			fields{
				"url":   "example.com/old",
				"code":  "ours",
				"tags":  []string{"print"},
				"notes": "kept",
				"utm":   fields{"term": "t"},
			},
		)
		p.call("POST", "/links/"+ours.ID+"/disable", nil)
		p.link("POST", "", fields{"url": "example.com/same", "code": "same"})
		const file = "code,url,status,notes,utm_source\nours,example.com/new,active,,s\ntheirs,example.com/theirs\nsame,example.com/same\nfree,example.com/1\nfree,example.com/2\na b,example.com/3"
		const others = "{6 code_repeated} {7 code_invalid}]"
		for _, query := range []string{"dry_run=true", ""} {
			assert.Equal(
				t,
				"done: 1 created, 0 updated, 1 unchanged, failed [{2 code_taken} {3 code_taken} "+others,
				p.load(query, file).counts(),
			)
			assert.Equal(t, "https://example.com/old", p.at("sho.rt/ours", "url"))
		}
		for _, query := range []string{"overwrite=true&dry_run=true", "overwrite=true"} {
			assert.Equal(
				t,
				"done: 0 created, 1 updated, 2 unchanged, failed [{3 code_taken} "+others,
				p.load(query, file).counts(),
			)
		}
		assert.Equal(
			t,
			ours.ID+" https://example.com/new disabled [print] kept map[source:s term:t]",
			p.at("sho.rt/ours", "id", "url", "state", "tags", "notes", "utm"),
		)
		assert.Equal(t, "https://example.com/1", p.at("sho.rt/free", "url"))
	})
}

func TestAnImportThatIsRepeatedAddsNothingTwice(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		other := start(t, p.cfg)
		const file, settings = "example.com/a\nexample.com/a\nnonsense\nexample.com/b\n", "tag=x&expires_at=30d&name="
		shortURLs := func(j job) (all []string) {
			for _, row := range p.table("/imports/" + j.ID + "/result?format=csv&clicks=false")[1:] {
				all = append(all, row[1])
			}
			return all
		}
		var both errgroup.Group
		for _, to := range []*plane{p, other} {
			both.Go(func() error { to.load(settings+"list.txt", file); return nil })
		}
		require.NoError(t, both.Wait())
		j := p.load(settings+"copy.txt", file)
		first := shortURLs(j)
		assert.Equal(t, "done: 0 created, 0 updated, 3 unchanged, failed [{3 url_invalid}]", j.counts())
		assert.NotEqual(t, first[0], first[1])
		require.EqualValues(t, 3, p.count())

		// The file is put right, sorted and added to, and one of its links is gone.
		p.call("DELETE", "/links/"+p.at(first[3], "id"), nil)
		j = p.load(settings+"list.txt", "example.com/b\nexample.com/c\nexample.com/a\nexample.com/a\nexample.com/a\n")
		assert.Equal(t, []any{3, first[:2]}, []any{j.Created, shortURLs(j)[2:4]})

		fresh := shortURLs(p.load(settings+"list.txt&new=true", file))
		assert.NotContains(t, first, fresh[0])
		assert.Equal(t, fresh, shortURLs(p.load(settings+"list.txt", file)))
		assert.Equal(t, 3, p.load("tag=another&name=list.txt", file).Created)
		assert.Equal(t, 1, p.load(settings+"another.txt", "example.com/a").Created)
		assert.Equal(t, 3, p.team("Others").load(settings+"list.txt", file).Created)

		// Each column of URLs is an import of its own, and a part of a file does not hide the rest.
		const apps = "phone,ios,android\n+01,example.com/i,example.com/a\n"
		for i, c := range [][2]string{
			{"ios", apps}, {"android", apps}, {"ios", "phone,ios\n2,example.com/i"}, {"ios", apps}, {"ios", "android,phone,ios\nexample.com/a,1,example.com/i\n,2,example.com/i"},
		} {
			assert.Equal(t, i < 3, p.load("name=apps.csv&column=url="+c[0], c[1]).Created > 0, c)
		}
		p.bulk(fields{"filter": fields{"tag": "x"}, "expires_at": "2020-01-01"})
		assert.Equal(t, 3, p.load(settings+"list.txt", file).Created, "a month on, it is another campaign")

		j = p.load("", "{\"url\": \"example.com/a\", \"n\": 1.50 }\n\n{broken\n")
		assert.Regexp(
			t,
			`^{"url": "example.com/a", "n": 1.50,"short_url":"https://sho.rt/\w{10}"}\n\n{"error":"the line is not[^"]+","text":"{broken"}\n$`,
			p.result(j, "clicks=false"),
		)
	})
}

func TestAJobStopsWhenItIsCanceledOrItsKeyIsRevoked(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	// While somebody else seems to hold the lease, no job advances.
	pause := func(until int64) {
		p.stop()
		_, err := p.db().ExecContext(t.Context(), `REPLACE INTO leases VALUES ('jobs', 'another', ?)`, until)
		require.NoError(t, err)
		p = start(t, p.cfg)
	}
	pause(time.Now().Add(time.Hour).Unix())
	key := p.call("POST", "/keys", fields{"name": "crm"})
	revoked := p.as(key["key"].(string)).upload("", "example.com/a")
	canceled := p.upload("name=b&new=true", "example.com/b")
	assert.Equal(t, canceled.ID, p.upload("name=b&new=true", "example.com/b").ID)
	assert.Equal(t, "job_running", p.upload("name=b", "example.com/c").Code)
	assert.Equal(t, "job_running", p.refusal("GET", path.Join("/imports", canceled.ID, "result"), nil))
	for i := range 8 {
		require.Empty(t, p.upload("dry_run=true", fmt.Sprint("example.com/", i)).Code)
	}
	assert.Equal(t, "too_many_jobs", p.upload("", "example.com/d").Code)
	p.call("DELETE", "/keys/"+key["id"].(string), nil)
	p.call("POST", "/imports/"+canceled.ID+"/cancel", nil)

	pause(0)
	revoked = p.await("imports", revoked)
	assert.Equal(
		t,
		[]string{"failed", "the key is not known, or has been revoked"},
		[]string{revoked.State, revoked.Error},
	)
	assert.Contains(t, p.result(canceled, ""), "stopped before this row")
	assert.Zero(t, p.count())
	resumed := p.load("name=b&new=true", "example.com/b")
	assert.Equal(t, []any{1, canceled.ID}, []any{resumed.Created, resumed.Repeats})
}
