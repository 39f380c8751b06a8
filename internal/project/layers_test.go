package project_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	root   = "../.."
	module = "github.com/podmove/podmove/"
)

// layers gives each library package's direct foundations. It may also import theirs.
var layers = map[string][]string{
	"migration/kube":          {"internal/few"},
	"internal/mergepatch":     {},
	"internal/cow":            {},
	"internal/few":            {},
	"affinity":                {"migration/kube"},
	"evict":                   {"migration/kube"},
	"reservation":             {"affinity", "internal/mergepatch"},
	"migration/cluster":       {"reservation", "internal/cow"},
	"migration":               {"migration/cluster", "evict"},
	"internal/apidefaults":    {"migration"},
	"migration/plan":          {"migration"},
	"migration/sim":           {"migration", "internal/apidefaults"},
	"migration/migrationtest": {"migration/sim", "pgregory.net/rapid"},
}

func restsOn(pkg, dependency string) bool {
	return slices.ContainsFunc(layers[pkg], func(p string) bool { return p == dependency || restsOn(p, dependency) })
}

func goList(t *testing.T, args ...string) []string {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = root, os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(out), module, "")), "\n")
}

// What is not in the table cannot be reached, so this also shows that the library
// links only the standard library, and that rapid stays in the test kit.
func TestPackagesImportOnlyTheLayersBelow(t *testing.T) {
	standard, seen := goList(t, "std"), 0
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		imports := strings.Fields(line)
		pkg := imports[0]
		if _, library := layers[pkg]; !library {
			assert.Regexp(t, `^(examples|internal)/`, pkg, "a public package needs a place among the layers")
			continue
		}
		seen++
		for _, dependency := range imports[1:] {
			assert.True(t, slices.Contains(standard, dependency) || restsOn(pkg, dependency), "%s imports %s", pkg, dependency)
			if pkg != "migration/migrationtest" {
				assert.NotRegexp(t, `^(os|log|net|net/http|math/rand|testing|flag)$`, dependency, "%s must stay pure", pkg)
			}
		}
	}
	assert.Equal(t, len(layers), seen)
}

func TestTheModuleNeedsNoKubernetes(t *testing.T) {
	mod, err := os.ReadFile(root + "/go.mod")
	require.NoError(t, err)
	assert.NotRegexp(t, `k8s\.io|replace`, string(mod))
}
