package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func read(texts ...string) (*Input, error) {
	l := Loader{KeepText: true}
	for _, text := range texts {
		if err := l.Read("f", strings.NewReader(text)); err != nil {
			return nil, err
		}
	}
	return l.Finish(time.Time{})
}

func mustRead(t *testing.T, texts ...string) *Input {
	t.Helper()
	in, err := read(texts...)
	require.NoError(t, err)
	return in
}

const (
	nodeJSON = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a","labels":{"v":"1.10"}},"spec":{"unschedulable":true},"status":{"capacity":{"cpu":"500m"}}}`
	podJSON  = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"},"spec":{"nodeName":"a","priority":1000}}`
	nodeYAML = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n  labels:\n    v: '1.10'\nspec:\n  unschedulable: true\nstatus:\n  capacity:\n    cpu: 500m\n"
	podYAML  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\nspec:\n  nodeName: a\n  priority: 1000\n"
	bothYAML = nodeYAML + "---\n" + podYAML
	bothJSON = `{"apiVersion":"v1","items":[` + nodeJSON + ",\n" + podJSON + `],"kind":"List"}`
)

func entries(indent string) string {
	entry := func(doc string) string {
		return indent + "- " + strings.ReplaceAll(strings.TrimSpace(doc), "\n", "\n  "+indent) + "\n"
	}
	return entry(nodeYAML) + "# a comment\n\n" + entry(podYAML)
}

func littleEndian(text string) string {
	var b []byte
	for _, u := range utf16.Encode([]rune("\ufeff" + text)) {
		b = append(b, byte(u), byte(u>>8))
	}
	return string(b)
}

var spellings = map[string]string{
	"JSON list":       bothJSON,
	"JSON array":      "[" + nodeJSON + "," + podJSON + ",null]",
	"JSON lines":      nodeJSON + "\n" + podJSON + "\n",
	"JSON with a BOM": "\ufeff" + bothJSON,
	"JSON in UTF-16":  littleEndian(bothJSON),
	"JSON documents":  nodeJSON + "\n---\n" + podJSON,
	"JSON unquoted":   strings.Replace(bothJSON, `"1.10"`, "1.10", 1),
	"JSON escapes":    strings.ReplaceAll(bothJSON, `"name":"a"`, `"n\u0061me":"\u0061"`),
	"nested lists":    `{"kind":"List","items":[` + bothJSON + `]}`,
	"typed lists": `{"kind":"NodeList","apiVersion":"v1","items":[{` + nodeJSON[33:] + `]}` +
		`{"items":[{` + podJSON[32:] + `],"kind":"PodList","apiVersion":"v1"}`,
	"watch": `{"type":"ADDED","object":` + nodeJSON + `}{"type":"BOOKMARK","object":{}}{"type":"ADDED","object":{"kind":"Node","metadata":{"name":"gone"}}}` +
		`{"type":"MODIFIED","object":` + podJSON + `}{"type":"DELETED","object":{"kind":"Node","metadata":{"name":"gone"}}}`,
	"YAML documents":  bothYAML,
	"empty documents": "# top\n---\n---\n" + nodeYAML + "...\n---\n# nothing\n---\n" + podYAML + "---\n",
	"YAML list":       "apiVersion: v1\nitems:\n" + entries("") + "kind: List\nmetadata: {}\n",
	"indented list":   "kind: List\nitems:   # all\n" + entries("  "),
	"YAML sequence":   entries(""),
	"CRLF and BOM":    "\ufeff" + strings.ReplaceAll("items:\n"+entries("")+"kind: List\n", "\n", "\r\n"),
	"YAML in UTF-16":  littleEndian("items:\n" + entries("") + "kind: List\n"),
	"YAML unquoted":   strings.NewReplacer("'1.10'", "1.10", "true", "yes", "1000", "1_000").Replace(bothYAML),
	"anchors": "items:\n- {kind: ConfigMap, data: [&v {apiVersion: v1}, &n a]}\n" +
		strings.NewReplacer("apiVersion: v1", "<<: [*v]", "ame: a", "ame: *n").Replace(entries("")),
}

func TestSpellingsAgree(t *testing.T) {
	want := mustRead(t, nodeJSON, podJSON).Objects
	require.Equal(t, "1.10", want[0].Meta().Labels["v"])
	for name, text := range spellings {
		t.Run(name, func(t *testing.T) {
			in := mustRead(t, text)
			assert.Equal(t, want, in.Objects)
			assert.Empty(t, in.Repeated)
		})
	}
}

var mistakes = map[string]string{
	"kind: Pod\nmetadata: {name: p, namespace: s}\nspec:\n  containers:\n  - {}\n  - resources:\n      requests: {cpu: 1 core}\n": `f: line 7: Pod s/p: spec.containers[1].resources.requests[cpu]: want a quantity such as 500m, 2 or 4Gi, found "1 core"`,
	"{\"kind\":\"Pod\",\n\"spec\":{\"priority\":\"1\"},\"metadata\":{\"name\":\"p\"}}":                                            `f: line 2: Pod p: spec.priority: want a whole number`,
	"items:\n- {kind: Node, metadata: {name: a}}\n- kind: Node\n  metadata: {name: b}\n  spec: {taints: {}}\n":                    "line 5: Node b: spec.taints: want a list, found a mapping",

	"kind: Pod\nmetadata: {name: p}\nspec: {nodename: a}":                                        `spec.nodename: Kubernetes spells this field "nodeName"`,
	"kind: Pod\nmetadata: {name: p, creationTimestamp: today}":                                   "metadata.creationTimestamp: want a time",
	"kind: Pod\nmetadata: {name: p}\nspec: {containers: [{resources: {limits: {cpu: -1}}}]}":     "spec.containers[0].resources.limits[cpu]: -1 is negative",
	"kind: Pod\nmetadata: {name: s/p}":                                                           "metadata.name: it may not contain /",
	"kind: Pod\nmetadata: {name: p, namespace: a/b}":                                             "metadata.namespace: it may not contain /",
	"kind: Pod\nmetadata: [name]":                                                                "metadata: want a mapping, found a list",
	"kind: Pod\nmetadata: {name: {{ .Name }}}":                                                   "template that was not rendered",
	"kind: Pod\nmetadata: {name: [a]}":                                                           "metadata.name: want a string, found a list",
	"kind: Pod\nmetadata: {<<: 1}":                                                               "<< takes a mapping",
	"kind: Pod":                                                                                  "Pod: metadata.name: it is missing",
	"metadata: {name: p}":                                                                        "object p: kind is missing",
	"kind: Node\nmetadata: {name: a}\nspec: {unschedulable: maybe}":                              "spec.unschedulable: want true or false",
	"kind: Deployment\nmetadata: {name: d}\nspec: {replicas: -1}":                                "spec.replicas: -1 is negative",
	"kind: PodDisruptionBudget\nmetadata: {name: b}\nspec: {minAvailable: '1'}":                  "spec.minAvailable: want a number without quotes",
	"kind: PodDisruptionBudget\nmetadata: {name: b}\nspec: {minAvailable: 1, maxUnavailable: 1}": "not both",
	"kind: Pod\n\tmetadata: {}":                                                                  "line 2: bad YAML: a tab",
	"```yaml\n" + podYAML:                                                                        "line 1: bad YAML: remove the Markdown fence",
	"kind:\u00a0Pod\nmetadata: {}":                                                               "line 1: bad YAML: this line has a no-break space",
	"// pod\n{\n\"kind\": \"Pod\"}":                                                              "line 1: bad YAML: // starts no comment",
	"kind: Pod\na: b: c":                                                                         "line 2: bad YAML: mapping values",
	"NAME  READY\nweb   1/1":                                                                     "want a Kubernetes object",
	nodeYAML + podYAML:                                                                           "is a --- missing",
	"items:\n" + entries("") + "items: []":                                                       "is a --- missing",
	"apiVersion: v1\nitems:\n" + entries(""):                                                     "was the file cut short",
	bothJSON[:100]:                                                                               "ends in the middle",
	`{"kind":"Pod",}`:                                                                            "trailing comma",
	`{"kind":"Pod" // pod`:                                                                       "JSON has no comments",
	`{"kind":"List","items":{}}`:                                                                 "items: want a list",
	`{"kind":"List","items":[{"metadata":{"name":"p"}}]}`:                                        "items[0]: object p: kind is missing",
	`{"kind":"Pod","metadata":{"name":"p","name":"q"}}`:                                          "metadata.name: the key is given twice",
	`{"kind":"Pod","metadata":{"labels":{"a":"1","a":"2"}}}`:                                     "metadata.labels[a]: the key is given twice",
	`{"type":"ERROR","object":{}}`:                                                               `not "ERROR"`,
	`[{"kind":"Node","metadata":{"name":"a","uid":"u"}},{"kind":"Node","metadata":{"name":"b","uid":"u"}}]`: "Node b: metadata.uid: u is also the UID of Node a",
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range mistakes {
		_, err := read(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestTruncatedJSONIsRefused(t *testing.T) {
	for n := 1; n < len(bothJSON); n++ {
		_, err := read(bothJSON[:n])
		require.Error(t, err, bothJSON[:n])
	}
}

func TestReadErrorsComeThrough(t *testing.T) {
	for _, text := range []string{"", bothJSON, bothYAML} {
		err := new(Loader).Read("f", io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrClosedPipe)))
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestLimits(t *testing.T) {
	bomb := func(step string) string {
		text := "kind: Pod\nl0: &l0 {k: " + strings.Repeat("x", 1000) + "}\n"
		for i := 1; i < 40; i++ {
			text += fmt.Sprintf("l%d: &l%d ", i, i) + strings.ReplaceAll(step, "*", fmt.Sprint("*l", i-1)) + "\n"
		}
		return text
	}
	anchors := "a: "
	for i := range 100 {
		anchors += fmt.Sprintf("&a%d [", i)
	}
	for name, c := range map[string]struct {
		r    io.Reader
		want error
	}{
		"endless JSON string": {io.MultiReader(strings.NewReader(`{"kind":"`), endless('x')), errLarge},
		"endless YAML line":   {endless('x'), errLargeYAML},
		"deep JSON":           {strings.NewReader(`{"a":` + strings.Repeat("[", 5000)), errDeep},
		"deep lists":          {strings.NewReader(strings.Repeat(`{"items":[`, 5000)), errDeep},
		"deep YAML":           {strings.NewReader("a: " + strings.Repeat("[", 500) + strings.Repeat("]", 500)), errDeep},
		"alias of itself":     {strings.NewReader("a: &a [*a]"), errDeep},
		"merge of itself":     {strings.NewReader("a: &a {<<: *a}"), errDeep},
		"alias bomb":          {strings.NewReader(bomb("[*, *, *]")), errAliases},
		"merge bomb":          {strings.NewReader(bomb("{<<: [*, *, *]}")), errAliases},
		"hollow list":         {strings.NewReader(`{"apiVersion":"v1","kind":"Pod","spec":{"containers":[` + strings.Repeat("{},", 1000)), errHollow},
		"heavy anchors":       {strings.NewReader(anchors + strings.Repeat("1,", 6000) + strings.Repeat("]", 100)), errAnchors},
		"large file":          {&capped{strings.NewReader(bothJSON), 10}, ErrLargeFile},
	} {
		t.Run(name, func(t *testing.T) {
			err := new(Loader).Read("f", c.r)
			require.ErrorIs(t, err, c.want)
			assert.Less(t, len(err.Error()), 300)
		})
	}
}

func TestListsLongerThanAnObjectStream(t *testing.T) {
	const n = 26
	padding := strings.Repeat("x", 1<<20)
	var items []string
	for i := range n {
		items = append(items, fmt.Sprintf(`{"kind":"Node","padding":"%s","metadata":{"name":"n%d"}}`, padding, i))
	}
	assert.Len(t, mustRead(t, `{"items":[`+strings.Join(items, ",\n")+`]}`).Objects, n)
	assert.Len(t, mustRead(t, "items:\n- "+strings.Join(items[:4], "\n- ")).Objects, 4)
}

func TestSkippedAndRepeated(t *testing.T) {
	in := mustRead(t,
		`{"kind":"Node","metadata":{"name":"a","uid":"u"}}`, nodeYAML,
		"kind: ConfigMap\n---\napiVersion: serving.knative.dev/v1\nkind: Service\n")
	assert.Equal(t, map[string]int{"ConfigMap": 1, "Service": 1}, in.Skipped)
	assert.Equal(t, []kube.Key{{Kind: "Node", Name: "a"}}, in.Repeated)
	require.Len(t, in.Objects, 1)
	assert.Equal(t, "u", in.Objects[0].Meta().UID)
	assert.True(t, in.Objects[0].(*kube.Node).Spec.Unschedulable)
}

func TestJSONKeepsWhatIsNotModelled(t *testing.T) {
	const text = `{"kind":"Pod","metadata":{"name":"p","namespace":"s","uid":"u","resourceVersion":"1","creationTimestamp":"2026-01-01T00:00:00Z",` +
		`"labels":{"a":"b"},"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"r","uid":"r","controller":true}]},` +
		`"spec":{"nodeName":"a","containers":[{"name":"c","env":[{"name":"E"}]}]},` +
		`"status":{"phase":"Running","podIP":"10.0.0.1","conditions":[{"type":"Ready","status":"True","observedGeneration":1}]}}`
	in := mustRead(t, text)
	printed := func(p *kube.Pod) string {
		out, err := in.JSON(p)
		require.NoError(t, err)
		return string(out)
	}
	pod := in.Objects[0].(*kube.Pod)
	assert.Equal(t, text, printed(pod))

	later := *pod
	later.Labels, later.Status.Conditions = nil, []kube.Condition{{Type: "Ready", Status: "False"}}
	assert.JSONEq(t, strings.NewReplacer(`"labels":{"a":"b"},`, "", `"True"`, `"False"`).Replace(text), printed(&later))

	next := pod.Successor()
	next.Name, next.UID = "q", "v"
	assert.Contains(t, printed(next), `"env":[{"name":"E"}]`)
	assert.NotContains(t, printed(next), "podIP")
	assert.NotContains(t, printed(next), "nodeName")
}

func TestWriteYAMLKeepsStringsAndNumbers(t *testing.T) {
	job := &migration.Job{TypeMeta: kube.TypeMeta{Kind: migration.Kind}}
	job.Name, job.Generation = "no", 86_400_000
	job.Annotations = map[string]string{"a": "1e3", "b": "x\n---\nkind: Pod", "c": "null"}
	var b strings.Builder
	require.NoError(t, WriteYAML(&b, job))
	assert.Contains(t, b.String(), `name: "no"`)
	assert.Contains(t, b.String(), "generation: 86400000")
	assert.Equal(t, job.Annotations, mustRead(t, b.String()).Objects[0].Meta().Annotations)
}

func TestConfig(t *testing.T) {
	for _, text := range []string{
		"\ufeff# limits\r\n---\r\nkind: MigrationControllerArgs\r\nmaxMigratingPerNode: 7\r\ndryRun: yes\r\nevictQPS: 2.5\r\n---\r\n",
		"{\n\t\"maxMigratingPerNode\": 7, \"dryRun\": true, \"evictQPS\": \"2.5\"\n}",
	} {
		c, err := Config("c", strings.NewReader(text))
		require.NoError(t, err)
		assert.EqualValues(t, 7, *c.MaxMigratingPerNode)
		assert.True(t, c.DryRun)
		assert.Equal(t, 2.5, c.Pace().EvictQPS)
	}
	c, err := Config("c", strings.NewReader("{}"))
	require.NoError(t, err)
	assert.Equal(t, new(migration.Config), c)

	for text, want := range map[string]string{
		"maxMigratingPerNod: 1":            "maxMigratingPerNod",
		"dryRun: true\ndryRun: false":      "c: line 2: dryRun: the key is given twice",
		"dryRun: true\n---\ndryRun: false": "several documents",
		"# nothing":                        "the file is empty",
		"dryRun: true\nevictQPS: fast":     "line 2: evictQPS: ",
		"maxMigratingPerNode: '2'":         "maxMigratingPerNode: want a whole number",
		"dryrun: true":                     `spells this field "dryRun"`,
		"dryRun: [":                        "bad YAML",
	} {
		_, err := Config("c", strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestCapturedObjects(t *testing.T) {
	file := func(path string) string {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(data)
	}
	text := file(testenv.Sample(t, "live/snapshot.json"))
	fromJSON, fromYAML := mustRead(t, text), mustRead(t, file(testenv.Sample(t, "live/snapshot.yaml")))
	var list struct{ Items []json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(text), &list))
	require.Len(t, fromJSON.Objects, len(list.Items))
	require.Len(t, fromYAML.Objects, len(list.Items))
	for i, item := range list.Items {
		for _, in := range []*Input{fromJSON, fromYAML} {
			out, err := in.JSON(in.Objects[i])
			require.NoError(t, err)
			require.JSONEq(t, string(item), string(out))
		}
		want, err := migration.Decode(compact(item))
		require.NoError(t, err)
		require.Equal(t, want, fromJSON.Objects[i])
	}

	streams, err := filepath.Glob(testenv.Sample(t, "live/*.jsonl"))
	require.NoError(t, err)
	require.NotEmpty(t, streams)
	for _, path := range streams {
		assert.NotEmpty(t, mustRead(t, file(path)).Objects, path)
	}
}
