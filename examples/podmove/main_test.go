package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

func TestMain(m *testing.M) { testenv.Main(m) }

type result struct {
	status   exit
	out, err string
}

// podmove runs the command on the words of line, and then on more.
func podmove(stdin, line string, more ...string) result {
	var out, err strings.Builder
	status := run(append(strings.Fields(line), more...), strings.NewReader(stdin), &out, &err)
	return result{status, out.String(), err.String()}
}

func (r result) exits(t *testing.T, want exit) string {
	t.Helper()
	require.Equal(t, want, r.status, "%s%.3000s", r.err, r.out)
	return r.out
}

func scratch(t *testing.T, name string) string { return filepath.Join(t.TempDir(), name) }

func contents(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func parse[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v))
	return v
}

// itemsOf reads the objects of one type from a v1 List, by name.
func itemsOf[T kube.Object](t *testing.T, list string) map[string]T {
	t.Helper()
	objects := map[string]T{}
	for _, item := range parse[struct{ Items []json.RawMessage }](t, list).Items {
		o, err := migration.Decode(item)
		require.NoError(t, err)
		if o, ok := o.(T); ok {
			objects[o.Meta().Name] = o
		}
	}
	return objects
}

func TestTranscripts(t *testing.T) {
	for name, line := range map[string]string{
		"demo":          "",
		"plan":          "plan -f cluster.yaml --drain node-1",
		"plan-blocked":  "plan -f cluster.yaml --drain node-1 --drain node-2",
		"plan-json":     "plan -f cluster.yaml --drain node-1 --selector app=web --mode ReservationFirst -o json",
		"explain":       "explain -f cluster.yaml --pod shop/checkout-5c6f8-a",
		"explain-json":  "explain -f cluster.yaml --pod shop/queue-0 -o json",
		"simulate":      "simulate -f cluster.yaml --drain node-1",
		"simulate-jobs": "simulate -f cluster.yaml testdata/jobs.yaml",
	} {
		t.Run(name, func(t *testing.T) {
			r, path := podmove("", line), filepath.Join("testdata", name+".txt")
			got := fmt.Sprintf("$ %s\n%s[exit %d]\n", strings.TrimSpace("podmove "+line), r.out, r.status)
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
			}
			assert.Equal(t, strings.ReplaceAll(contents(t, path), "\r\n", "\n"), got, r.err)
		})
	}
}

func TestDemoSucceeds(t *testing.T) {
	assert.Contains(t, podmove("", "").exits(t, exitDone), "\nSucceeded: ")
}

func TestHelpNamesEveryFlag(t *testing.T) {
	for _, command := range []string{"simulate", "explain", "plan"} {
		text := podmove("", command+" --help").exits(t, exitDone)
		new(options).flags(command).VisitAll(func(f *flag.Flag) { assert.Regexp(t, `\n  --?`+f.Name+` `, text) })
	}
	assert.Equal(t, help, podmove("", "help").exits(t, exitDone))
}

func TestBadUsage(t *testing.T) {
	const plan = "plan -f cluster.yaml --drain node-1 "
	for line, want := range map[string]string{
		"drain":                    `"drain" is not a command`,
		"simulate":                 "-f FILE is missing",
		"simulate cluster.yaml":    `"cluster.yaml" follows no flag`,
		"simulate -f absent.yaml":  "absent.yaml",
		"simulate -f testdata":     "testdata",
		"simulate -f main.go":      "main.go: ",
		"simulate -f -":            "found no Kubernetes object",
		"simulate -f - --config -": "cannot both",
		"simulate -f cluster.yaml --mode SurgeFirst": "--mode is for the jobs of --drain",
		"simulate -f cluster.yaml --drain node-9":    "node-9",
		"simulate -f cluster.yaml --trace -":         "need the name of a file",
		"simulate -f cluster.yaml --trace no/where":  "where",
		"explain -f cluster.yaml":                    "--pod NAMESPACE/NAME is missing",
		"explain -f cluster.yaml --pod web":          "want NAMESPACE/NAME",
		"explain -f cluster.yaml --pod ops/queue":    "no pod ops/queue, but it has shop/queue-0",
		"plan -f cluster.yaml":                       "--drain NODE is missing",
		plan + "node-2":                              `"node-2" follows no flag`,
		plan + "--faults":                            "-faults",
		plan + "--mode Fast":                         `"Fast" is not a mode`,
		plan + "--now today":                         "want a time",
		plan + "-o yaml":                             "the only format is json",
		plan + "--selector a=(":                      "selector",
		plan + "--config cluster.yaml":               "cluster.yaml: ",
		plan + "--html no/where":                     "where",
		plan + "--jobs no/where":                     "where",
		plan + "--jobs no/where --html ./no/where":   "named twice",
	} {
		r := podmove("", line)
		assert.Equal(t, exitBadInput, r.status, line)
		assert.Empty(t, r.out, line)
		assert.Contains(t, r.err, want, line)
	}
}

func TestInputIsNotOverwritten(t *testing.T) {
	path := scratch(t, "cluster.yaml")
	require.NoError(t, os.WriteFile(path, []byte(demoCluster), 0o644))
	podmove("", "plan --drain node-1 -f", path, "--jobs", path).exits(t, exitBadInput)
	assert.Equal(t, demoCluster, contents(t, path))
}

func TestCompressedInputAndNotes(t *testing.T) {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	fmt.Fprint(z, demoCluster, "---\nkind: Secret\n---\nkind: Secret\n---\nkind: Node\nmetadata: {name: node-4}\n")
	require.NoError(t, z.Close())
	path := scratch(t, "cluster.yaml.gz")
	require.NoError(t, os.WriteFile(path, packed.Bytes(), 0o644))
	r := podmove("", "explain --pod shop/queue-0 -f", path)
	r.exits(t, exitDone)
	assert.Contains(t, r.err, "skipped 2 objects of other kinds: 2 Secret")
	assert.Contains(t, r.err, "the last counts: Node node-4")

	require.NoError(t, os.WriteFile(path, packed.Bytes()[:packed.Len()-4], 0o644))
	podmove("", "explain --pod shop/queue-0 -f", path).exits(t, exitBadInput)
}

func TestConfigTakesEffect(t *testing.T) {
	const line = "explain -f cluster.yaml --pod shop/queue-0 -o json --config -"
	assert.Equal(t, "Allow", parse[explanation](t, podmove("{}", line).exits(t, exitDone)).Verdict)
	e := parse[explanation](t, podmove("namespaces: {exclude: [shop]}", line).exits(t, exitHeldUp))
	assert.Equal(t, "Deny", e.Verdict)
	assert.Len(t, e.Reasons, 1)
	assert.Contains(t, podmove("maxMigrating: 1", line).err, "maxMigrating")
}

func TestEmptyListsAreNotNull(t *testing.T) {
	assert.JSONEq(t, `{"moves":[],"blocked":[],"staying":[]}`, podmove("", "plan -f cluster.yaml --drain node-4 -o json").exits(t, exitDone))
}

func TestFailedWriteIsReported(t *testing.T) {
	_, closed := io.Pipe()
	closed.Close()
	assert.Equal(t, exitBadInput, run(nil, nil, closed, io.Discard))
}

func TestProgress(t *testing.T) {
	for terminal, want := range map[bool]string{false: "podmove: 2\n", true: "\r\x1b[K2\r\x1b[K3\r\x1b[K"} {
		var out strings.Builder
		var now time.Time
		p := newProgress(&out, terminal, func() time.Time { return now })
		for i := range 4 {
			p.update(func() string { return fmt.Sprint(i) })
			now = now.Add(600 * time.Millisecond)
		}
		p.clear()
		assert.Equal(t, want, out.String())
	}
}
