package console

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
)

// A sourceFile is one whose messages can reach the console.
type sourceFile struct {
	*ast.File
	path string
}

// onlyForPrograms matches the code whose messages only the API or an operator's task gets.
var onlyForPrograms = regexp.MustCompile(`_test\.go$|/(api|testbed|cdnlogs|backup)/`)

func parseSources(t *testing.T, files *token.FileSet) (all []sourceFile) {
	for _, root := range []string{"../../../../controlplane", "../../../../internal"} {
		require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || onlyForPrograms.MatchString(path) {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			all = append(all, sourceFile{file, path})
			return err
		}))
	}
	return all
}

// calleeName returns the name of the function that a call is to, with its package.
func calleeName(file sourceFile, call *ast.CallExpr) string {
	switch fun := call.Fun.(type) {
	case *ast.Ident:
		return file.Name.Name + "." + fun.Name
	case *ast.SelectorExpr:
		if pkg, isName := fun.X.(*ast.Ident); isName {
			return pkg.Name + "." + fun.Sel.Name
		}
	}
	return ""
}

// constantText returns the value of a string literal, or of a sum of them.
func constantText(expr ast.Expr) (text string, isConstant bool) {
	switch e := expr.(type) {
	case *ast.BasicLit:
		text, err := strconv.Unquote(e.Value)
		return text, err == nil
	case *ast.BinaryExpr:
		left, leftIsConstant := constantText(e.X)
		right, rightIsConstant := constantText(e.Y)
		return left + right, leftIsConstant && rightIsConstant
	}
	return "", false
}

// findWrappers adds the functions that pass a parameter named format on to one that is known.
func findWrappers(file sourceFile, formatAt map[string]int) {
	check := func(name string, signature *ast.FuncType, body ast.Node) {
		var parameters []string
		for _, field := range signature.Params.List {
			for _, one := range field.Names {
				parameters = append(parameters, one.Name)
			}
		}
		at := slices.Index(parameters, "format")
		ast.Inspect(body, func(node ast.Node) bool {
			if call, isCall := node.(*ast.CallExpr); isCall && at >= 0 && call.Ellipsis.IsValid() {
				if _, known := formatAt[calleeName(file, call)]; known {
					formatAt[file.Name.Name+"."+name] = at
				}
			}
			return true
		})
	}
	ast.Inspect(file.File, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			check(n.Name.Name, n.Type, n)
		case *ast.AssignStmt:
			literal, isFunc := n.Rhs[0].(*ast.FuncLit)
			if name, isName := n.Lhs[0].(*ast.Ident); isFunc && isName {
				check(name.Name, literal.Type, literal)
			}
		}
		return true
	})
}

// messageFormats returns the format of every message for users in the source, with its position.
func messageFormats(t *testing.T) map[string]string {
	files := token.NewFileSet()
	sources := parseSources(t, files)
	formatAt := map[string]int{
		"problem.New": 2, "problem.Invalid": 2, "problem.TooManyRequests": 2, "problem.Textf": 0, "problem.Errorf": 0,
	}
	for _, file := range sources {
		findWrappers(file, formatAt)
	}
	formats := map[string]string{}
	for _, file := range sources {
		ast.Inspect(file.File, func(node ast.Node) bool {
			call, isCall := node.(*ast.CallExpr)
			if !isCall {
				return true
			}
			if at, known := formatAt[calleeName(file, call)]; known && at < len(call.Args) && !call.Ellipsis.IsValid() {
				where := files.Position(call.Pos()).String()
				format, isConstant := constantText(call.Args[at])
				assert.True(
					t,
					isConstant,
					"%s: a message's format must be a literal, so that it can be translated",
					where,
				)
				if format != "%v" && format != "%s" { // These only pass on another message.
					formats[format] = where
				}
			}
			return true
		})
	}
	return formats
}

// jargon matches what only the command line, the API or a library would say.
var jargon = regexp.MustCompile(`(^|\s)--[a-z]|\bnull\b|max_clicks|FIELD=`)

// commandLineAdvice matches a flag or a command. The command line adds these itself, in cmd/internal/advice.
var commandLineAdvice = regexp.MustCompile(`(^|[\s(])--[a-z]|\bedgelink [a-z]`)

// sample returns a format's text with made-up arguments, and those arguments.
func sample(format string) (text string, arguments []string) {
	text = formatVerb.ReplaceAllStringFunc(format, func(verb string) string {
		argument := "arg" + strconv.Itoa(len(arguments))
		switch verb[len(verb)-1] {
		case '%':
			return "%"
		case 'd', 'f':
			argument = strconv.Itoa(70 + len(arguments))
		case 'q':
			argument = strconv.Quote(argument + ` "; x`)
		}
		arguments = append(arguments, argument)
		return argument
	})
	return text, arguments
}

func TestEveryMessageIsTranslatedAndPlain(t *testing.T) {
	formats := messageFormats(t)
	all := newLanguages(loadAssets())
	require.Greater(t, len(formats), 300)
	chinese := readMessages("zh")
	for format, where := range formats {
		assert.NotRegexp(t, commandLineAdvice, format, where)
		if !assert.Contains(t, chinese, format, "%s has no translation", where) {
			continue
		}
		text, arguments := sample(format)
		want := placeholder.ReplaceAllStringFunc(chinese[format], func(match string) string {
			return arguments[match[len(match)-2]-'1']
		})
		assert.Equal(t, want, all.chinese.message(text), "another entry is taken for %q", format)
		assert.NotRegexp(t, jargon, all.english.message(text), where)
		assert.NotRegexp(t, jargon, want, where)
	}
	for _, code := range []string{"en", "zh"} {
		for format := range maps.Keys(readMessages(code)) {
			assert.Contains(t, formats, format, "nothing says this")
		}
	}
}

func TestAMessageInsideAnotherIsTranslatedAndAUsersTextIsNot(t *testing.T) {
	chinese := newLanguages(loadAssets()).chinese
	assert.Equal(t, "无法获取订阅源：找不到该主机名。",
		chinese.sentence("the feed could not be fetched: its host name could not be found"))
	assert.Equal(t, `短码 "title" 在 例子.中国 上已被占用`, chinese.message(`the code "title" is taken on xn--fsqu00a.xn--fiqs8s`))
	const written = "the file has no rows"
	assert.Equal(t, written, chinese.reason(audit.Who{User: 7}, written))
}
