package main

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// visible writes what a terminal would obey or hide (escape sequences, line
// breaks, changes of direction) the way Go writes it in a string.
func visible(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// A tone is what a piece of text means. It is a colour on a terminal and a class on the page.
type tone string

const (
	normal tone = ""
	strong tone = "strong"
	faint  tone = "faint"
	good   tone = "good"
	wary   tone = "wary"
	bad    tone = "bad"
)

var toneCodes = map[tone]string{strong: "1", faint: "2", good: "32", wary: "33", bad: "31"}

type cell struct {
	text string
	tone tone
}

func cells(t tone, texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i] = cell{text, t}
	}
	return row
}

// A printer writes for people. All text passes through [visible]; the first
// error of the writer comes out of Flush.
type printer struct {
	*bufio.Writer
	colour bool
}

func (p printer) put(c cell) {
	if code := toneCodes[c.tone]; p.colour && code != "" {
		fmt.Fprintf(p, "\x1b[%sm%s\x1b[0m", code, visible(c.text))
	} else {
		fmt.Fprint(p, visible(c.text))
	}
}

func (p printer) line(t tone, format string, args ...any) {
	p.put(cell{fmt.Sprintf(format, args...), t})
	p.gap()
}

func (p printer) gap() { fmt.Fprintln(p) }

func (p printer) heading(text string) {
	p.gap()
	p.line(strong, "%s", text)
}

// paragraph breaks text between words, so that it can be read on any terminal.
func (p printer) paragraph(indent, text string) {
	const width = 100
	line := ""
	for word := range strings.SplitSeq(visible(text), " ") {
		if line != "" && len(indent)+columns(line)+columns(word) >= width {
			p.line(normal, "%s%s", indent, line)
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	if line != "" {
		p.line(normal, "%s%s", indent, line)
	}
}

// table aligns rows. One very long cell pushes out its own row, not all of them.
func (p printer) table(indent string, rows [][]cell) {
	const widest = 72
	var widths []int
	for _, row := range rows {
		for i, c := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			if n := columns(visible(c.text)); n <= widest {
				widths[i] = max(widths[i], n)
			}
		}
	}
	for _, row := range rows {
		fmt.Fprint(p, indent)
		pad := 0
		for i, c := range row {
			if c.text != "" {
				fmt.Fprint(p, strings.Repeat(" ", pad))
				p.put(c)
				pad = 0
			}
			pad += max(0, widths[i]-columns(visible(c.text))) + 2
		}
		p.gap()
	}
}

func columns(s string) int { return utf8.RuneCountInString(s) }

// count writes a number with its noun: "1 pod", "1,500 pods".
func count(n int, noun string) string { return grouped(n) + " " + plural(n, noun) }

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

// some lists the first few names and counts the rest.
func some(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:limit], ", "), grouped(len(names)-limit))
}

// brief writes a duration without its zero units: "5m" for "5m0s".
func brief(d time.Duration) string {
	s := d.Round(time.Second).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// A progress tells of long work on standard error, and says nothing of short work.
type progress struct {
	w        io.Writer
	terminal bool // one line is rewritten; a log gets a line now and then
	clock    func() time.Time
	due      time.Time
	shown    bool
}

func newProgress(w io.Writer, terminal bool, clock func() time.Time) *progress {
	return &progress{w: w, terminal: terminal, clock: clock, due: clock().Add(time.Second)}
}

func (p *progress) update(status func() string) {
	now := p.clock()
	if now.Before(p.due) {
		return
	}
	if p.shown = p.terminal; p.terminal {
		p.due = now.Add(100 * time.Millisecond)
		fmt.Fprintf(p.w, "\r\x1b[K%s", visible(status()))
	} else {
		p.due = now.Add(3 * time.Second)
		fmt.Fprintf(p.w, "podmove: %s\n", visible(status()))
	}
}

// clear makes way for other output.
func (p *progress) clear() {
	if p.shown {
		p.shown = false
		fmt.Fprint(p.w, "\r\x1b[K")
	}
}
