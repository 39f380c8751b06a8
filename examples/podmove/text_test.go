package main

import (
	"bufio"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func hidden(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }

func TestNamesStayText(t *testing.T) {
	const mark = `<img src=x onerror=alert(1)>\e[2J\u202e\n`
	input := strings.NewReplacer(
		"node-1", `"node-1`+mark+`"`, "name: debug", `name: "debug`+mark+`"`, "name: logs-a", `name: "logs`+mark+`"`,
		"name: web-7d4b9-b", `name: "web`+mark+`"`,
	).Replace(demoCluster) + `---
{kind: "` + mark + `"}
---
{kind: PodMigrationJob, metadata: {name: "j` + mark + `"}, spec: {mode: "` + mark + `", podRef: {namespace: a, name: "` + mark + `"}}}`
	const node = "node-1<img src=x onerror=alert(1)>\x1b[2J\u202e\n"
	page, jobs := scratch(t, "page"), scratch(t, "jobs")
	for _, args := range [][]string{
		{"plan", "--drain", node, "--drain", "node-2", "--html", page, "--jobs", jobs},
		{"simulate", "--drain", node, "--drain", "node-2", "--html", page},
		{"explain", "--pod", "shop/checkout-5c6f8-a"},
	} {
		r := podmove(input, "", append(args, "-f", "-")...)
		assert.Contains(t, r.exits(t, exitHeldUp), `\x1b[2J\u202e\n`)
		assert.False(t, strings.ContainsFunc(r.out+r.err+contents(t, page), hidden), args[0])
		assert.NotContains(t, contents(t, page), "<img")
		assert.Contains(t, contents(t, page), "&lt;img")
	}
	assert.NotContains(t, contents(t, jobs), "\x1b")
	podmove(input, "simulate -f -", jobs).exits(t, exitHeldUp)
}

func TestPageIsSelfContained(t *testing.T) {
	path := scratch(t, "page")
	podmove("", "plan -f cluster.yaml --drain node-1 --html", path).exits(t, exitDone)
	page := contents(t, path)
	assert.NotRegexp(t, `https?:|src=|href=|url\(|@import|ZgotmplZ`, page)
	assert.Equal(t, 4, strings.Count(page, `class="track"`))
	assert.Contains(t, page, "5 → 1 pod<")
	assert.Contains(t, page, "76% → 1%")
}

func TestVisibleHidesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "text")
		shown := visible(text)
		require.False(t, strings.ContainsFunc(shown, func(r rune) bool { return !unicode.IsGraphic(r) }))
		require.Equal(t, shown, visible(shown))
	})
}

func TestColourKeepsColumns(t *testing.T) {
	var out strings.Builder
	p := printer{bufio.NewWriter(&out), true}
	p.table("", [][]cell{{{"é", good}, {"x", normal}}, cells(normal, "long", "y")})
	require.NoError(t, p.Flush())
	assert.Equal(t, "\x1b[32mé\x1b[0m     x\nlong  y\n", out.String())
}

func TestBar(t *testing.T) {
	const s = time.Second
	assert.Equal(t, "············▒▒▒███", bar([]span{{queued, 0, 4 * s}, {evicting, 4 * s, 5 * s}, {starting, 5 * s, 6 * s}}, 8*s))
	assert.Equal(t, "█", bar([]span{{starting, 0, s}, {evicting, s, s}}, 100*s))
	assert.Equal(t, "·", bar([]span{{queued, 0, 0}}, 0))
	assert.Equal(t, barWidth, columns(bar([]span{{moving, s, s}}, s)))
}
