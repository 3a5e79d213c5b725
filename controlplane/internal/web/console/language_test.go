package console

import (
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// findInFiles returns the last group of each match of pattern, in the files under root whose paths match paths.
func findInFiles(t *testing.T, root, paths, pattern string) (all []string) {
	tree := os.DirFS(root)
	wanted := regexp.MustCompile(paths)
	match := regexp.MustCompile(pattern)
	require.NoError(t, fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !wanted.MatchString(path) || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(tree, path)
		for _, m := range match.FindAllStringSubmatch(string(text), -1) {
			all = append(all, m[len(m)-1])
		}
		return err
	}))
	require.NotEmpty(t, all)
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

var isName = regexp.MustCompile(`^[a-z_]+\.(\S|$)`).MatchString

func TestChineseHasAllThatEnglishHasAndNoMore(t *testing.T) {
	all := newLanguages(loadAssets())
	want := findInFiles(t, ".", `\.(go|html)$`, `(?:[{( ]t |\.t\()"([^"]+)"`)
	for key := range all.english.words {
		if !isName(key) {
			assert.Contains(t, want, key)
		} else {
			want = append(want, key)
		}
	}
	verbs := regexp.MustCompile(`%(\[\d])?[ds]`)
	for _, key := range want {
		if assert.NotEmpty(t, all.chinese.words[key], key) {
			assert.Len(t, verbs.FindAllString(all.chinese.words[key], -1), len(verbs.FindAllString(key, -1)), key)
		}
	}
	for key := range all.chinese.words {
		assert.True(t, isName(key) || slices.Contains(want, key), "nothing says %q", key)
	}
}

func TestEveryAuditedActionAndEveryJobHasWords(t *testing.T) {
	all := newLanguages(loadAssets())
	const subjects = `^(controlplane|internal)/.*\.go$`
	for _, job := range findInFiles(t, "../../../..", subjects, `(?:SystemActor\(|Who\{Name: |by: )"([^"]+)"`) {
		assert.NotEmpty(t, all.chinese.words["job_name."+job], job)
	}
	for _, action := range findInFiles(t, "../../../..", subjects, `Action(?::|\b[^=\n]*=)[^"\n]*"([a-z]+\.[a-z_]+)"`) {
		assert.Contains(t, slices.Collect(maps.Keys(all.english.words)), "action."+action)
	}
}

func TestEveryTemplateParsesAndLeavesStylesAndScriptsToTheirFiles(t *testing.T) {
	for name, page := range newLanguages(loadAssets()).chinese.pages {
		assert.NotNil(t, page().Lookup("content"), name)
	}
	inline := findInFiles(t, "templates", `\.html$`, `<script.|<style|\sstyle=|\son[a-z]+=`)
	assert.Equal(t, []string{"<script "}, inline)
}
