package sheet_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

func FuzzACellComesBackFromCSVAndIsNoFormula(f *testing.F) {
	f.Add("a,\"b\"\nc")
	f.Add("=1+1")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00") || strings.HasPrefix(text, "'") {
			return
		}
		rows, err := read(t, write(t, sheet.CSV, []any{"first", text, "last"}))
		require.NoError(t, err)
		require.Len(t, rows, 1)
		require.Equal(t, []string{text, "last"}, []string{sheet.Unguard(rows[0].Cell(1)), rows[0].Cell(2)})
		require.NotRegexp(t, `^\s*[=@]`, rows[0].Cell(1))
	})
}

func FuzzAWorkbookIsReadOrRefusedWithACause(f *testing.F) {
	f.Add(
		`<worksheet><sheetData><row r="2"><c r="A2" t="inlineStr"><is><t>a</t></is></c>` +
			`<c s="1"><v>47921.5</v></c><c><f>HYPERLINK("https://example.com/")</f></c></row>` +
			`</sheetData><hyperlinks><hyperlink ref="A2:B3" location="x"/></hyperlinks></worksheet>`,
	)
	f.Fuzz(func(t *testing.T, xml string) {
		rows, err := read(t, withSheet(t, xml))
		if err != nil {
			require.Contains(t, []string{"file_unreadable", "file_too_large"}, problem.Code(err), err)
		}
		for i := 1; i < len(rows); i++ {
			require.Greater(t, rows[i].Line, rows[i-1].Line)
		}
	})
}
