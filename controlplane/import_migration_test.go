package controlplane_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/testbed"
)

func TestPrintedLinksMoveInFromOtherShorteners(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		const bitly = "Link,Custom Link,Date Created,Title,Destination URL,," +
			"Engagements Max History (2/1/2024 - 7/31/2025),Status\n" +
			"https://old.example/Qw3rTy,https://old.example/autumn,10/2/2024," +
			"\"Autumn, 1\",https://example.com/a,,\"2,500\",Active\n" +
			"https://old.example/qw3rty,,1/5/2023,Gone,https://example.com/b,,3,Deleted\n" +
			"https://bit.ly/9zZz,old.example/kept,1/5/2023,,https://example.com/c,,11,Active\n"
		assert.Equal(
			t,
			"done: 0 created, 0 updated, 0 unchanged, failed [{2 domain_unknown} {3 domain_unknown} {4 domain_unknown}]",
			p.withNewKey().runImport("", bitly).counts(),
		)
		dry := p.runImport("dry_run=true", bitly)
		assert.Equal(t, []string{"sho.rt*"}, p.domains())
		j := p.runImport("", bitly)
		assert.Equal(
			t,
			"done: 2 created, 0 updated, 0 unchanged, failed [{4 domain_unknown}] [https://old.example]",
			fmt.Sprint(j.counts(), " ", j.AddedDomains),
		)
		assert.Equal(t, []any{j.counts(), j.AddedDomains}, []any{dry.counts(), dry.AddedDomains})
		assert.Equal(t, 2, p.runImport("", bitly).Unchanged)
		for _, file := range []string{
			"Bitlink,Custom Bitlink,Date Created,Title,Long URL,Clicks for date range,Clicks for all time,Status\nold.example/1Zx,,02/11/2020,Map,https://example.com/d#e,1,60,Active",
			`"createdAt","domain","shortCode","shortUrl","longUrl","title","tags","visits"` + "\n" +
				`"2023-02-01T08:00:00+08:00","","Wifi","https://old.example/Wifi","https://example.com/e","WLAN","a,b|c",9`,
			"Short link,Destination URL,Clicks,Created at\nhttps://old.example/beta,https://example.com/f,12,2024-05-06T07:08:09.000Z",
		} {
			assert.Equal(t, 1, p.runImport("", file).Created, file)
		}
		assert.Equal(
			t,
			2,
			p.runImport(
				"domain=old.example",
				"source,target,hits\n/0042/,https://example.com/%2B,4\n/42/,https://example.com/g,0",
			).Created,
		)
		for code, want := range map[string]string{
			"Qw3rTy": "a Autumn, 1 [] active 2500 2024-10-02T00:00:00Z",
			"autumn": "a Autumn, 1 [] active 0 2024-10-02T00:00:00Z",
			"qw3rty": "b Gone [] disabled 3 2023-01-05T00:00:00Z",
			"kept":   "c  [] active 11 2023-01-05T00:00:00Z",
			"1Zx":    "d#e Map [] active 60 2020-02-11T00:00:00Z",
			"Wifi":   "e WLAN [a,b c] active 9 2023-02-01T00:00:00Z",
			"beta":   "f  [] active 12 2024-05-06T07:08:09Z",
			"0042":   "%2B  [] active 4",
		} {
			assert.Contains(
				t,
				p.linkFields("old.example/"+code, "url", "title", "tags", "state", "clicks", "created_at"),
				"https://example.com/"+want,
			)
		}
		codes, _ := p.list("sort=clicks&limit=2")
		assert.Equal(t, []string{"Qw3rTy", "1Zx"}, codes)

		s := p.newClickSender()
		id := p.linkFields("old.example/Wifi", "id")
		s.click(testbed.Link{ID: id, Domain: "old.example", Code: "Wifi"}, time.Now(), 1, labels{})
		s.flush()
		report := p.call("GET", "/links/"+id+"/stats", nil)
		assert.Equal(
			t,
			"10 9 1 9",
			fmt.Sprint(
				p.linkFields("old.example/Wifi", "clicks", "earlier_clicks"),
				" ",
				report["clicks"],
				report["earlier_clicks"],
			),
		)
	})
}

func TestATakenCodeIsOverwrittenOnlyWhenAsked(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.newWorkspace("Others").link("POST", "", fields{"url": "example.com/theirs", "code": "theirs"})
		ours := p.link("POST", "", fields{
			"url":   "example.com/old",
			"code":  "ours",
			"tags":  []string{"print"},
			"notes": "kept",
			"utm":   fields{"term": "t"},
		})
		p.call("POST", "/links/"+ours.ID+"/disable", nil)
		p.link("POST", "", fields{"url": "example.com/same", "code": "same"})
		const file = "code,url,status,notes,utm_source\n" +
			"ours,example.com/new,active,,s\n" +
			"theirs,example.com/theirs\n" +
			"same,example.com/same\n" +
			"free,example.com/1\n" +
			"free,example.com/2\n" +
			"a b,example.com/3"
		const others = "{6 code_repeated} {7 code_invalid}]"
		for _, query := range []string{"dry_run=true", ""} {
			assert.Equal(
				t,
				"done: 1 created, 0 updated, 1 unchanged, failed [{2 code_taken} {3 code_taken} "+others,
				p.runImport(query, file).counts(),
			)
			assert.Equal(t, "https://example.com/old", p.linkFields("sho.rt/ours", "url"))
		}
		for _, query := range []string{"overwrite=true&dry_run=true", "overwrite=true"} {
			assert.Equal(
				t,
				"done: 0 created, 1 updated, 2 unchanged, failed [{3 code_taken} "+others,
				p.runImport(query, file).counts(),
			)
		}
		assert.Equal(
			t,
			ours.ID+" https://example.com/new disabled [print] kept map[source:s term:t]",
			p.linkFields("sho.rt/ours", "id", "url", "state", "tags", "notes", "utm"),
		)
		assert.Equal(t, "https://example.com/1", p.linkFields("sho.rt/free", "url"))
	})
}
