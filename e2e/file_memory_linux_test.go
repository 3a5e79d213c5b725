package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/edgelink/edgelink/internal/testbed"
)

const (
	sheetPart     = "xl/worksheets/sheet1.xml"
	sheetRelsPart = "xl/worksheets/_rels/sheet1.xml.rels"
	stringsPart   = "xl/sharedStrings.xml"
	stylesPart    = "xl/styles.xml"
	// firstRows holds a header row and one link.
	firstRows = `<row><c t="inlineStr"><is><t>url</t></is></c></row>` +
		`<row><c t="inlineStr"><is><t>a.example</t></is></c></row>`
)

// zipParts maps the file names of an archive to their contents.
type zipParts map[string]string

func (parts zipParts) zip(t *testing.T) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range parts {
		header := &zip.FileHeader{Name: name}
		if content != "" {
			header.Method = zip.Deflate
		}
		part, err := archive.CreateHeader(header)
		require.NoError(t, err)
		_, err = io.WriteString(part, content)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return data.Bytes()
}

// numbered repeats a text, with each # replaced by the number of the copy, from 1.
func numbered(text string, n int) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "#", strconv.Itoa(i+1)))
	}
	return all.String()
}

func element(name, content string) string { return "<" + name + ">" + content + "</" + name + ">" }

func worksheet(rows, rest string) string {
	return element("worksheet", element("sheetData", rows)+rest)
}

// withSheets adds the parts that list a workbook's n sheets.
func (parts zipParts) withSheets(n int) zipParts {
	parts["_rels/.rels"] = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` +
		`<Relationship Id="book" Target="xl/workbook.xml" ` +
		`Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>`
	parts["xl/workbook.xml"] = `<workbook xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" ` +
		`xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships">` +
		element("sheets", numbered(`<sheet name="s#" sheetId="#" r:id="r#"/>`, n)) + `</workbook>`
	parts["xl/_rels/workbook.xml.rels"] = `<Relationships ` +
		`xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` +
		numbered(`<Relationship Id="r#" Target="worksheets/sheet#.xml"/>`, n) + `</Relationships>`
	return parts
}

func sharedStrings(items string) string {
	return `<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">` + items + `</sst>`
}

func styleSheet(content string) string {
	return `<styleSheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">` + content + `</styleSheet>`
}

// A costlyFile is small, and would be large in memory if it were expanded.
type costlyFile struct {
	name string
	// answer is text that the response must contain: part of a refusal, or the state of a job.
	answer string
	make   func(*testing.T) []byte
}

const imported = `"state":"done"`

func workbook(parts func() zipParts) func(*testing.T) []byte {
	return func(t *testing.T) []byte {
		all := parts()
		if all[sheetPart] == "" {
			all[sheetPart] = worksheet(firstRows, "")
		}
		if all["xl/workbook.xml"] == "" {
			all.withSheets(1)
		}
		return all.zip(t)
	}
}

func withPart(name string, content func() string) func(*testing.T) []byte {
	return workbook(func() zipParts { return zipParts{name: content()} })
}

func withRows(rows func() string) func(*testing.T) []byte {
	return withPart(sheetPart, func() string { return worksheet(firstRows+rows(), "") })
}

// withSharedString builds a workbook in which every added cell refers to one shared string.
func withSharedString(text string, cells, rows int) func(*testing.T) []byte {
	return workbook(func() zipParts {
		row := element("row", strings.Repeat(`<c t="s"><v>0</v></c>`, cells))
		return zipParts{
			stringsPart: sharedStrings(element("si", element("t", text))),
			sheetPart:   worksheet(firstRows+strings.Repeat(row, rows), ""),
		}
	})
}

func withHyperlinks(relations, links func() string) func(*testing.T) []byte {
	return workbook(func() zipParts {
		return zipParts{
			sheetRelsPart: element("Relationships", relations()),
			sheetPart:     worksheet(firstRows, element("hyperlinks", links())),
		}
	})
}

func repeated(text string, n int) func() string {
	return func() string { return strings.Repeat(text, n) }
}

func numberedText(text string, n int) func() string {
	return func() string { return numbered(text, n) }
}

func costlyWorkbooks() []costlyFile {
	letters := func(n int) string { return strings.Repeat("a", n) }
	longLink := repeated(`<Relationship Id="r" Target="`+letters(100_000)+`"/>`, 1)
	return []costlyFile{
		{
			"a 3 MB text in 1,000 cells",
			"a text or a hyperlink of more than 128 KiB",
			withSharedString(letters(3e6), 1000, 1),
		},
		{
			"a 120 KB text in 1,000 cells",
			"the row on line 3 has more than 1 MiB",
			withSharedString(letters(120e3), 1000, 1),
		},
		{"a 120 KB text in 3,000 rows", "add up to more than 2 GiB", withSharedString(letters(120e3), 8, 3000)},
		{"a 120 KB text in 60 rows", imported, withSharedString(letters(120e3), 8, 60)},
		{"control characters", "control characters", withSharedString(strings.Repeat("_x0001_", 120e3), 8, 6)},
		{"rows of quotes", imported, withSharedString(strings.Repeat(`"`, 120e3), 8, 10)},
		{"2 million texts", imported, withPart(stringsPart, func() string {
			return sharedStrings(strings.Repeat("<si/>", 2e6))
		})},
		{"12 million styles", "more than 1000000 styles", withPart(stylesPart, func() string {
			return styleSheet(element("cellXfs", strings.Repeat("<xf/>", 12e6)))
		})},
		{"a million fonts", imported, withPart(stylesPart, func() string {
			return styleSheet(element("fonts", strings.Repeat("<font><b/></font>", 1e6)))
		})},
		{"500,000 number formats", "more than 100000 number formats", withPart(stylesPart, func() string {
			return styleSheet(element("numFmts", numbered(`<numFmt numFmtId="#" formatCode="0"/>`, 500e3)))
		})},
		{"a 60 MB picture", imported, withPart("xl/media/image1.bmp", repeated("a", 60e6))},
		{"a 60 MB attribute", "an XML tag of more than 4 MiB", withPart(stylesPart, func() string {
			return styleSheet(`<fonts a="` + letters(60e6) + `"/>`)
		})},
		{"700,000 attributes", "more than 10000 attributes", withRows(func() string {
			return "<row" + strings.Repeat(` a=""`, 700e3) + "></row>"
		})},
		{"nesting", "nested more than 100 levels", withPart(stylesPart, func() string {
			return styleSheet(strings.Repeat("<a>", 10e6))
		})},
		{"a million cells in a row", imported, withRows(func() string {
			return element("row", strings.Repeat("<c/>", 1e6))
		})},
		{"cells in the last column", "line 3 has more than 1000 columns",
			withRows(repeated(`<row><c r="XFD3"><v>1</v></c></row>`, 1000))},
		{"cells in column 1,000", imported, withRows(repeated(`<row><c r="ALL3"><v>1</v></c></row>`, 2500))},
		{"row 2,000,000,000", "more than 1048576 rows", withRows(repeated(`<row r="2000000000"></row>`, 1))},
		{"400,000 relationships", "more than 300000 hyperlinks",
			withHyperlinks(numberedText(`<Relationship Id="#" Target="a"/>`, 400e3), repeated("", 1))},
		{"a hyperlink on a whole column", "more than 300000 hyperlinks",
			withHyperlinks(longLink, repeated(`<hyperlink ref="A1:A1048576" id="r"/>`, 1))},
		{"a long hyperlink many times", "the row on line 2 has more than 1 MiB",
			withHyperlinks(longLink, repeated(`<hyperlink ref="A2" id="r" location="a"/>`, 100e3))},
		{"200,000 sheets", "more than 5000 sheets", workbook(func() zipParts { return zipParts{}.withSheets(200e3) })},
		{"300 sheets of a long text", "the search ends after 64 MiB", workbook(func() zipParts {
			parts := zipParts{stringsPart: sharedStrings(element("si", element("t", letters(120e3))))}
			for i := range 300 {
				rows := strings.Repeat(`<row><c t="s"><v>0</v></c><c t="s"><v>0</v></c></row>`, 2)
				parts[fmt.Sprintf("xl/worksheets/sheet%d.xml", i+1)] = worksheet(rows, "")
			}
			return parts.withSheets(300)
		})},
		{"400,000 parts", "more than 5000 parts", workbook(manyParts)},
	}
}

func manyParts() zipParts {
	parts := zipParts{}
	for i := range 400_000 {
		parts[strconv.Itoa(i)] = ""
	}
	return parts
}

func asFile(text func() string) func(*testing.T) []byte {
	return func(*testing.T) []byte { return []byte(text()) }
}

func costlyTextFiles() []costlyFile {
	return []costlyFile{
		{"a million commas", "line 2 has more than 1000 columns", asFile(func() string {
			return "url,title\n5\" disk" + strings.Repeat(",", 1e6)
		})},
		{"a long name of a column", imported, asFile(func() string {
			return "url,expires (" + strings.Repeat("a", 120e3) + ")\n" + strings.Repeat("a.example,soon\n", 1000)
		})},
		{"empty rules", imported, asFile(func() string {
			return "url\trules\n" + strings.Repeat("a.example\t["+strings.Repeat("{},", 250)+"{}]\n", 2000)
		})},
		{"short rules", imported, asFile(func() string {
			return strings.Repeat(
				`{"url":"a.example","rules":[`+strings.Repeat(`{"url":"a"},`, 9000)+`{"url":"a"}]}`+"\n",
				20,
			)
		})},
		{"one key 150,000 times", "line 1 has more than 1000 columns", asFile(func() string {
			return "{" + strings.Repeat(`"a":0,`, 150e3) + `"url":"a.example"}`
		})},
		{"1,000 keys and empty lines", imported, asFile(func() string {
			return "{" + numbered(`"k#":0,`, 999) + `"url":"a.example"}` + strings.Repeat("\n", 20e3)
		})},
		{"nested JSON", imported, asFile(func() string {
			return `{"url":"a.example"}` + "\n" + `{"a":` + strings.Repeat("[", 1e6)
		})},
	}
}

func costlyFeeds() []costlyFile {
	zipped := func(text func() string) func(*testing.T) []byte {
		return func(t *testing.T) []byte { return zipParts{"feed.txt": text()}.zip(t) }
	}
	return []costlyFile{
		{"one entry too many times", "at most 5000000 entries", zipped(repeated("a.example/a\n", 5e6+1))},
		{"empty lines", "at most 20000000 lines", zipped(repeated("\n", 30e6))},
		{"rows of commas", "other lines", zipped(repeated("a"+strings.Repeat(",", 1e6)+"\n", 20))},
		{"400,000 files", "at most 5000 files", func(t *testing.T) []byte { return manyParts().zip(t) }},
		{"a zip of 120 MB", "cut short", asFile(func() string { return "PK\x03\x04" + strings.Repeat("a", 120e6) })},
	}
}

// sendFile uploads a file, and returns the response body. Unlike the testbed's client, it has no timeout, because a
// busy machine can be slow.
func sendFile(t *testing.T, api testbed.API, method, path string, file []byte) string {
	req, err := http.NewRequestWithContext(t.Context(), method, api.URL+"/api/v1"+path, bytes.NewReader(file))
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+api.Key)
	req.Close = true
	res, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	require.NoError(t, err)
	return string(answer)
}

// importAndDownload imports a file and downloads the result. It returns the job, or the problem if the file is refused.
func importAndDownload(t *testing.T, api testbed.API, file []byte) string {
	answer := sendFile(t, api, "POST", "/imports", file)
	var job struct{ ID string }
	require.NoError(t, json.Unmarshal([]byte(answer), &job))
	if job.ID == "" {
		return answer
	}
	eventually(t, "the import ends", func() bool {
		answer = sendFile(t, api, "GET", "/imports/"+job.ID, nil)
		return !strings.Contains(answer, `"state":"running"`)
	})
	assert.NotContains(t, sendFile(t, api, "GET", "/imports/"+job.ID+"/result", nil), `"detail":`)
	return answer
}

func uploadFeed(t *testing.T, api testbed.API, file []byte) string {
	return sendFile(t, api, "PUT", "/feeds/costly/file", file)
}

func TestNoFileAddsMoreThan100MB(t *testing.T) {
	t.Parallel()
	const allowed, hardCap = 100_000_000, 1 << 30
	race := os.Getenv("EDGELINK_TEST_RACE") != "" // The race detector takes several times the memory.
	bed := openBed(t)
	server, _, api := serve(t, bed, "server", "--domain=sho.rt", "--admin-key="+bed.Secret)
	api.Key = bed.Secret
	check := func(f costlyFile, upload func(*testing.T, testbed.API, []byte) string) {
		t.Run(f.name, func(t *testing.T) {
			file := f.make(t)
			// The server is restarted, because a process could reuse freed memory and so hide the file's cost.
			server.Stop()
			require.NoError(t, server.Start(t.Context()))
			eventually(t, "the API answers", func() bool {
				return api.Call(t.Context(), "GET", "/api/v1/me", nil, nil) == nil
			})
			pid := server.PID()
			if !race {
				limit := statusBytes(t, pid, "VmData") + hardCap
				require.NoError(t, unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}, nil))
			}
			before := statusBytes(t, pid, "VmRSS")
			answer := upload(t, api, file)
			added := statusBytes(t, pid, "VmHWM") - before
			t.Logf("%d KB of input added %d MB", len(file)/1000, added/1_000_000)
			assert.True(t, strings.Contains(answer, f.answer), "%.300s", answer)
			assert.True(t, race || added <= allowed, "it added %d bytes", added)
		})
	}
	for _, f := range append(costlyWorkbooks(), costlyTextFiles()...) {
		check(f, importAndDownload)
	}
	for _, f := range costlyFeeds() {
		check(f, uploadFeed)
	}
}
