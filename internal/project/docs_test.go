package project_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// files reads, by path, the repository's files with a suffix.
func files(t *testing.T, suffix string) map[string]string {
	texts, tree := map[string]string{}, os.DirFS(root)
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if !entry.IsDir() && strings.HasSuffix(name, suffix) {
			data, err := fs.ReadFile(tree, name)
			texts[name] = string(data)
			return err
		}
		return nil
	}))
	require.NotEmpty(t, texts)
	return texts
}

func squeezed(code string) string { return strings.Join(strings.Fields(code), " ") }

// Each Go block in the manual is an excerpt of a file that is compiled. A line
// "// ..." in it skips ahead.
func TestCodeInTheManualIsCompiled(t *testing.T) {
	var sources []string
	for _, source := range files(t, ".go") {
		sources = append(sources, squeezed(source))
	}
	blocks := 0
	for page, text := range files(t, ".md") {
		for _, block := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(text, -1) {
			blocks++
			assert.True(t, slices.ContainsFunc(sources, func(source string) (found bool) {
				for part := range strings.SplitSeq(block[1], "// ...") {
					if _, source, found = strings.Cut(source, squeezed(part)); !found {
						break
					}
				}
				return found
			}), "%s has code that is in no Go file:\n%s", page, block[1])
		}
	}
	assert.Positive(t, blocks)
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`).FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```|`[^`]*`").ReplaceAllString(text, ""), -1) {
			target := page
			if link[1] != "" {
				target = path.Join(path.Dir(page), link[1])
			}
			_, err := os.Stat(path.Join(root, target))
			assert.NoError(t, err, page)
			if link[2] != "" {
				assert.Contains(t, anchors(pages[target]), link[2], page)
			}
		}
	}
}

func anchors(page string) (ids []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		ids = append(ids, "#"+strings.ReplaceAll(words, " ", "-"))
	}
	return ids
}

func TestTheManualListsEveryCodeAndKey(t *testing.T) {
	sources, pages := files(t, ".go"), files(t, ".md")
	manual := pages["docs/configuration.md"] + pages["docs/eviction.md"]
	for _, file := range []string{"migration/reasons.go", "migration/config.go", "evict/codes.go", "evict/policy.go"} {
		names := regexp.MustCompile(`(?m)(?:^\s(?:Reason|Code)\w+ [\w ]*= |json:)"(\w+)`).FindAllStringSubmatch(sources[file], -1)
		require.NotEmpty(t, names, file)
		for _, name := range names {
			assert.True(t, regexp.MustCompile("[`.]"+name[1]+`\b`).MatchString(manual), "%s, of %s", name[1], file)
		}
	}
}
