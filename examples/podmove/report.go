package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podmove/podmove/migration"
)

// A report is a plan or a simulation as people see it, in the terminal or on a page.
type report struct {
	Title   string
	Figures []figure
	Length  time.Duration // of the timeline
	Rows    []row
	Blocked []blockedPod
	Staying []group
	Notes   []string
}

type figure struct {
	Value, Label string
	Tone         tone
}

// tally is a figure that takes its tone only when there is something to count.
func tally(n int, label string, t tone) figure {
	if n == 0 {
		t = normal
	}
	return figure{grouped(n), label, t}
}

// A row is one move.
type row struct {
	Job      string // empty for a job that the command made
	Pod      string
	From, To string
	Forecast bool
	Stranded bool // the replacement found no node
	Mode     migration.Mode
	Wave     int // 0 outside a plan
	Spans    []span

	// A simulated move has an outcome.
	Result          string
	Tone            tone
	Reason, Message string
}

// End is when the move is over.
func (r row) End() time.Duration { return r.Spans[len(r.Spans)-1].End }

// Destination marks a node that is only a forecast, and a move that led nowhere.
func (r row) Destination() string {
	switch {
	case r.Forecast:
		return r.To + "*"
	case r.Stranded:
		return "(pending)"
	case r.To == r.From:
		return r.To + " (same node)"
	}
	return cmp.Or(r.To, "-")
}

type blockedPod struct {
	Pod     string `json:"pod"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// A group is the pods that share a reason.
type group struct {
	Reason string
	Pods   []string
}

func addTo(groups []group, reason, pod string) []group {
	i := slices.IndexFunc(groups, func(g group) bool { return g.Reason == reason })
	if i < 0 {
		return append(groups, group{reason, []string{pod}})
	}
	groups[i].Pods = append(groups[i].Pods, pod)
	return groups
}

// Footnotes explain the marks in the table, and add the notes.
func (r *report) Footnotes() []string {
	if !slices.ContainsFunc(r.Rows, func(r row) bool { return r.Forecast }) {
		return r.Notes
	}
	return slices.Concat([]string{"* Unreserved: the scheduler chooses, so this node is a forecast."}, r.Notes)
}

// Setbacks are the simulated moves that did not succeed.
func (r *report) Setbacks() []row {
	return slices.DeleteFunc(slices.Clone(r.Rows), func(r row) bool { return r.Result == "" || r.Tone == good })
}

func (r *report) print(p printer) {
	p.line(strong, "%s", r.Title)
	for i, f := range r.Figures {
		if i > 0 {
			fmt.Fprint(p, ", ")
		}
		p.put(cell{f.Value + " " + f.Label, f.Tone})
	}
	p.gap()
	if len(r.Rows) > 0 {
		p.gap()
		r.printRows(p)
	}
	for _, note := range r.Footnotes() {
		p.paragraph("", note)
	}
	if setbacks := r.Setbacks(); len(setbacks) > 0 {
		p.heading("Did not succeed")
		for _, row := range setbacks {
			p.table("  ", [][]cell{{{row.Pod, normal}, {cmp.Or(row.Reason, row.Result), row.Tone}, {row.Job, faint}}})
			p.paragraph("    ", row.Message)
		}
	}
	if len(r.Blocked) > 0 {
		p.heading("Blocked")
		for _, b := range r.Blocked {
			p.table("  ", [][]cell{{{b.Pod, normal}, {b.Code, bad}}})
			p.paragraph("    ", b.Message)
		}
	}
	if len(r.Staying) > 0 {
		p.heading("Left alone")
		var rows [][]cell
		for _, g := range r.Staying {
			rows = append(rows, cells(normal, g.Reason, some(g.Pods, 3)))
		}
		p.table("  ", rows)
	}
}

func (r *report) printRows(p printer) {
	rows := [][]cell{cells(faint, "WAVE", "JOB", "POD", "FROM", "TO", "MODE", "RESULT", "DONE", axis(r.Length))}
	for _, row := range r.Rows {
		wave := ""
		if row.Wave > 0 {
			wave = strconv.Itoa(row.Wave)
		}
		rows = append(rows, append(cells(normal, wave, row.Job, row.Pod, row.From, row.Destination(), string(row.Mode)),
			cell{row.Result, row.Tone}, cell{brief(row.End()), normal}, cell{bar(row.Spans, r.Length), row.Tone}))
	}
	p.table("", withoutEmptyColumns(rows))
	var legend []string
	for _, s := range r.Stages() {
		legend = append(legend, string(glyphs[s])+" "+string(s))
	}
	p.gap()
	p.line(faint, "%s", strings.Join(legend, "   "))
}

// withoutEmptyColumns drops the columns that have a heading and nothing else.
func withoutEmptyColumns(rows [][]cell) [][]cell {
	for column := len(rows[0]) - 1; column >= 0; column-- {
		if !slices.ContainsFunc(rows[1:], func(row []cell) bool { return row[column].text != "" }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	return rows
}
