package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// A trace is the moves that a world has made, up to its first violation. A search
// keeps none, and so the methods that add to it accept nil.
type trace struct {
	past   []Move
	latest []entry // at least the last told of them
	ended  bool    // the last entry broke an invariant
	closed bool    // and another move has begun since
}

// An entry is a move and what it did.
type entry struct {
	Move
	before  int    // how many moves came before it
	first   change // the zero value if it changed nothing
	more    int    // further changes
	request *write
	answer  error
}

// told is how many moves a violation prints. Only of those is it kept what they
// did, or a long run would hold on to every version of every object.
const told = 100

func (t *trace) begin(m Move) {
	if t == nil {
		return
	}
	if t.closed = t.ended; !t.closed {
		if len(t.past) == cap(t.past) { // append alone would copy a long trace five times over
			t.past = slices.Grow(t.past, len(t.past))
		}
		if len(t.latest) == 4*told {
			t.latest = t.latest[:copy(t.latest, t.latest[3*told:])]
		}
		t.latest, t.past = append(t.latest, entry{Move: m, before: len(t.past)}), append(t.past, m)
	}
}

func (t *trace) end() {
	if t != nil {
		t.ended = true
	}
}

// last is the entry of the move in progress, or nil.
func (t *trace) last() *entry {
	if t == nil || t.closed || len(t.latest) == 0 {
		return nil
	}
	return &t.latest[len(t.latest)-1]
}

func (t *trace) note(c change) {
	if e := t.last(); e != nil && e.first == (change{}) {
		e.first = c
	} else if e != nil {
		e.more++
	}
}

func (t *trace) answer(r *write, err error) {
	if e := t.last(); e != nil {
		e.request, e.answer = r, err
	}
}

func (t *trace) entries() []entry { return t.latest[max(0, len(t.latest)-told):] }

func (t *trace) moves() []Move { return slices.Clip(t.past) }

// silent is the scenario without its listeners.
func (s Scenario) silent() Scenario {
	s.OnChange, s.OnEvent, s.OnFault = nil, nil, nil
	return s
}

// replay makes, in a new world, those of the moves that can be made.
func replay(s Scenario, moves []Move) *World {
	w, _ := New(s.silent()) // the scenario has made a world before
	w.agenda.bypassed = true
	for _, m := range moves {
		if do := w.turn(m).do; do != nil && w.violation == nil {
			w.play(m, do)
		}
	}
	if w.violation == nil && w.atRest() {
		w.judgeRest()
	}
	return w
}

// shorten drops moves from the world's trace for as long as the same invariant
// breaks without them, within an effort that keeps a large world from taking long.
func (w *World) shorten() {
	v := w.violation
	v.Trace, v.story, v.final = w.trace.moves(), w.trace.entries(), true
	effort := 15_000
	try := func(moves []Move) {
		if len(moves) == len(v.Trace) || effort < 0 {
			return
		}
		effort -= len(moves) + len(w.scenario.Objects)
		again := replay(w.scenario, moves)
		if found := again.violation; found != nil && found.Invariant == v.Invariant {
			v.Message, v.Trace, v.story = found.Message, again.trace.moves(), again.trace.entries()
		}
	}
	if 2*(len(v.Trace)+len(w.scenario.Objects)) > effort {
		return
	}
	// First go whole objects, and with them all that followed from their moves; then ever shorter stretches.
	tried := map[kube.Key]bool{}
	for _, m := range v.Trace {
		if !tried[m.key] {
			tried[m.key] = true
			try(slices.DeleteFunc(slices.Clone(v.Trace), func(other Move) bool { return other.key == m.key }))
		}
	}
	for size := 16; size > 0; size /= 4 {
		for end := len(v.Trace); end > 0 && effort >= 0; end = min(end-size, len(v.Trace)) {
			try(slices.Concat(v.Trace[:max(0, end-size)], v.Trace[end:]))
		}
	}
}

func tell(story []entry) string {
	var b strings.Builder
	if len(story) > 0 && story[0].before > 0 {
		fmt.Fprintf(&b, "# the first %d moves are only in Violation.Trace\n", story[0].before)
	}
	for _, e := range story {
		line := fmt.Sprintf("%-44s # %s", e.Move, e.comment())
		b.WriteString(strings.TrimRight(strings.Map(onOneLine, line), "# ") + "\n")
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func onOneLine(r rune) rune {
	if r < ' ' {
		return ' '
	}
	return r
}

func (e *entry) comment() string {
	var words []string
	if r := e.request; r != nil && r.action != "" {
		words = append(words, string(r.action))
	}
	if c := e.first; c != (change{}) {
		name := c.object().Meta().Name
		if c.object().Key() == e.key {
			name = ""
		}
		words = append(words, strings.TrimSpace(name+" "+c.describe()))
	}
	if e.more > 0 {
		words = append(words, fmt.Sprintf("and %d more", e.more))
	}
	if refusal, ok := errors.AsType[*StatusError](e.answer); ok {
		words = append(words, strings.TrimPrefix(fmt.Sprintf("%d %s", refusal.Code, refusal.Message), "0 "))
	}
	return strings.Join(words, ": ")
}

func (c change) describe() string {
	switch {
	case c.old == nil:
		return "created"
	case c.now == nil:
		return "gone"
	case c.now.Meta().Terminating() && !c.old.Meta().Terminating():
		return "terminating"
	}
	switch o := c.now.(type) {
	case *migration.Job:
		if startedBy(c.old.(*migration.Job), o) && o.Status.Phase != migration.Running {
			return "admitted"
		}
		return strings.TrimSpace(string(o.Status.Phase) + " " + o.Status.Reason)
	case *reservation.Reservation:
		return strings.TrimSuffix(string(o.Status.Phase)+" on "+o.Status.NodeName, " on ")
	case *kube.Pod:
		return describePod(c.old.(*kube.Pod), o)
	case *kube.Workload:
		return fmt.Sprintf("wants %d", o.Replicas())
	}
	return "changed"
}

func describePod(old, now *kube.Pod) string {
	switch {
	case old.Controller() != nil && now.Controller() == nil:
		return "released"
	case old.Controller() == nil && now.Controller() != nil:
		return "back under " + now.Controller().Name
	case now.Spec.NodeName == "":
		return "pending"
	case old.Spec.NodeName == "":
		return "bound to " + now.Spec.NodeName
	case now.Ready() && !old.Ready():
		return "Ready"
	}
	return "changed"
}
