package main

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"time"

	"github.com/podmove/podmove/migration/cluster"
)

//go:embed page.html
var pageSource string

// A page is a report with the nodes before and after.
type page struct {
	*report
	Nodes     []nodeChange // the drained ones, and then the others that change
	Unchanged int
}

// writePage leaves escaping to html/template, and shows what is invisible as the terminal does.
func writePage(path string, r *report, nodes []nodeChange) error {
	p := page{report: r, Nodes: nodes}
	const allShown = 24
	if len(nodes) > allShown {
		p.Nodes = slices.DeleteFunc(slices.Clone(nodes), func(n nodeChange) bool { return !n.Drained && n.Before == n.After })
		p.Unchanged = len(nodes) - len(p.Nodes)
	}
	percent := func(x float64) string { return fmt.Sprintf("%.2f%%", 100*x) }
	t, err := template.New("page").Funcs(template.FuncMap{
		"text":    visible,
		"brief":   brief,
		"count":   count,
		"percent": percent,
		"whole":   func(x float64) string { return fmt.Sprintf("%.0f%%", 100*x) },
		"left":    func(s span) string { return percent(share(s.Start, r.Length)) },
		"width":   func(s span) string { return percent(share(s.End-s.Start, r.Length)) },
		"half":    func(d time.Duration) time.Duration { return d / 2 },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	return writeFile(path, func(w *bufio.Writer) error { return t.Execute(w, p) })
}

// A usage says how full a node is. CPU and Memory are shares of what it can allocate.
type usage struct {
	node        string
	Pods        int
	CPU, Memory float64
}

func measure(state *cluster.State) (nodes []usage) {
	for node := range state.Nodes() {
		cpu, memory := node.Status.Allocatable["cpu"].MilliValue(), node.Status.Allocatable["memory"].Value()
		u := usage{
			node:   node.Name,
			CPU:    share(cpu-state.Free(node.Name, "cpu"), cpu),
			Memory: share(memory-state.Free(node.Name, "memory"), memory),
		}
		for pod := range state.PodsOn(node.Name) {
			if !pod.Finished() {
				u.Pods++
			}
		}
		nodes = append(nodes, u)
	}
	return nodes
}

type nodeChange struct {
	Name          string
	Drained       bool
	Before, After usage
}

// compare pairs two measures of the same nodes. A node that was lost ends empty.
func compare(before, after []usage, drained []string) []nodeChange {
	var first, rest []nodeChange
	for _, u := range before {
		n := nodeChange{Name: u.node, Before: u}
		if i, ok := slices.BinarySearchFunc(after, u.node, func(u usage, name string) int { return cmp.Compare(u.node, name) }); ok {
			n.After = after[i]
		}
		if _, n.Drained = slices.BinarySearch(drained, u.node); n.Drained {
			first = append(first, n)
		} else {
			rest = append(rest, n)
		}
	}
	return append(first, rest...)
}
