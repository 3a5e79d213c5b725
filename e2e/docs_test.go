package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	relativeLink    = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]+))?\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor     = regexp.MustCompile(`[^\p{L}\p{N}_ -]`)
	treeEntry       = regexp.MustCompile(`(?m)^((?:│   |    )*)[├└]── (\S+)`)
)

func anchorsOf(page string) (anchors []string) {
	for _, m := range markdownHeading.FindAllStringSubmatch(page, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(m[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsToAFileAndAHeading(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, page := range append(pages, "../README.md", "../README.zh-CN.md", "../CHANGELOG.md") {
		for _, m := range relativeLink.FindAllStringSubmatch(readFile(t, page), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && m[2] != "" {
				assert.Contains(t, anchorsOf(readFile(t, target)), m[2], "%s links to %s", page, target)
			}
		}
	}
}

func TestTheCodeMapListsExactlyTheFoldersThatExist(t *testing.T) {
	t.Parallel()
	listed := map[string]bool{}
	var path []string
	for _, m := range treeEntry.FindAllStringSubmatch(readFile(t, "../docs/architecture.md"), -1) {
		depth := len([]rune(m[1])) / 4
		path = append(path[:depth], m[2])
		dir := filepath.Join(path...)
		listed[dir] = true
		assert.DirExists(t, filepath.Join("..", dir))
	}

	err := fs.WalkDir(os.DirFS(".."), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && file != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go") {
			assert.True(t, listed[filepath.Dir(file)], "the code map lacks the folder of %s", file)
		}
		return nil
	})
	require.NoError(t, err)
}
