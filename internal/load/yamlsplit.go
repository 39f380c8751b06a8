package load

import (
	"bufio"
	"bytes"
	"errors"
	"slices"
)

// Tags on the documents that a splitter makes.
const (
	tagItem = "!podmove-item" // a sequence that holds one item of the list
	tagRest = "!podmove-rest" // the list's keys that follow its items
)

// A splitter hands YAML to the parser with each entry of a top-level "items:"
// as a document of its own. The parser builds a whole document at once, at
// twenty times the size of its text, and kubectl prints a cluster as one.
// Anchors carry over from one document to the next.
type splitter struct {
	in      *bufio.Reader
	out     bytes.Buffer
	err     error
	midLine bool
	inItems bool
	indent  int   // of the entries' dashes; -1 before the first
	lines   int   // handed out, with those inserted
	added   []int // the lines that were inserted
	start   int   // the line on which the current document began
	size    int   // of the current document
	total   int64 // bytes read

	suspects []suspect
}

func (s *splitter) Read(p []byte) (int, error) {
	for s.out.Len() < len(p) && s.err == nil {
		line, err := s.in.ReadSlice('\n')
		if !s.midLine && len(line) > 0 {
			s.begin(line)
		}
		if s.midLine = errors.Is(err, bufio.ErrBufferFull); !s.midLine {
			s.err = err
		}
		s.total += int64(len(line))
		if s.size += len(line); s.size > MaxYAMLObject {
			s.err = errLargeYAML
			return 0, s.err
		}
		s.out.Write(line)
	}
	if s.out.Len() == 0 {
		return 0, s.err
	}
	return s.out.Read(p)
}

// begin looks at the start of a line, and ends the document before it if need be.
func (s *splitter) begin(line []byte) {
	s.lines++
	text := bytes.TrimLeft(line, " ")
	indent := len(line) - len(text)
	if cause := suspicion(text); cause != "" && len(s.suspects) < maxSuspects {
		s.suspects = append(s.suspects, suspect{s.lines, cause})
	}
	switch {
	case blank(text):
	case indent == 0 && startsWith(text, "---"), indent == 0 && startsWith(text, "..."):
		s.inItems, s.start, s.size = false, s.lines, 0
	case s.inItems && startsWith(text, "-") && (s.indent < 0 || s.indent == indent):
		s.indent = indent
		s.insert(tagItem)
	case s.inItems && s.indent < 0:
		s.inItems = false
	case s.inItems && indent == 0:
		s.inItems = false
		s.insert(tagRest)
	case indent == 0 && startsWith(text, "items:") && blank(text[len("items:"):]):
		s.inItems, s.indent = true, -1
	}
}

func (s *splitter) insert(tag string) {
	s.out.WriteString("--- " + tag + "\n")
	s.added = append(s.added, s.lines)
	s.lines++
	s.start, s.size = s.lines, 0
}

// original turns one of the parser's line numbers into the file's.
func (s *splitter) original(line int) int {
	before, _ := slices.BinarySearch(s.added, line)
	return line - before
}

func blank(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	return len(text) == 0 || text[0] == '#'
}

// startsWith reports whether text begins with the token and white space.
func startsWith(text []byte, token string) bool {
	rest, ok := bytes.CutPrefix(text, []byte(token))
	return ok && (len(rest) == 0 || rest[0] <= ' ')
}

// A suspect is a line that explains a syntax error near it better than the parser
// does. It is no error in itself: it may be part of a string.
type suspect struct {
	line  int
	cause string
}

const maxSuspects = 1000

func suspicion(text []byte) string {
	switch {
	case bytes.HasPrefix(text, []byte("\t")):
		return "a tab indents this line: use spaces"
	case bytes.HasPrefix(text, []byte("```")):
		return "remove the Markdown fence"
	case bytes.HasPrefix(text, []byte("//")):
		return "// starts no comment in JSON or YAML: remove it"
	case bytes.Contains(text, []byte("\u00a0")):
		return "this line has a no-break space: use a plain one"
	}
	return ""
}

func (s *splitter) suspectNear(line int) (suspect, bool) {
	const reach = 2
	for _, found := range s.suspects {
		if line-reach <= found.line && found.line <= line+reach {
			return found, true
		}
	}
	return suspect{}, false
}
