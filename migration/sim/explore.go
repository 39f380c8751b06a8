package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/podmove/podmove/migration/kube"
)

// Bounds limit a search.
type Bounds struct {
	// Faults is how many of the scenario's faults may strike on one path.
	Faults int
	// States stops the search, with [ErrTooManyStates], once it has seen that many. Default: 1,000,000.
	States int
	// Depth is the number of moves after which a world that is not at rest breaks
	// [AlwaysEnds]. Default: 2,000.
	Depth int
}

// A Report says what a search has covered.
type Report struct {
	// States counts the distinct states, and Moves the steps between them.
	States, Moves int
	// Depth is the length of the longest of the shortest paths to a state.
	Depth int
	// Struck are the faults that struck on some path.
	Struck Fault
	// Outcomes counts the ways to come to rest by how their jobs ended, such as
	// "Succeeded, Failed/Timeout". Jobs are in the order of their names.
	Outcomes map[string]int
}

// ErrTooManyStates says that a search was cut short by [Bounds.States], having found nothing so far.
var ErrTooManyStates = errors.New("the search is incomplete")

// Explore makes every move of [World.Moves] in every state that the scenario can
// reach, breadth first, and judges the invariants at each. It returns a
// [*Violation] with a shortest trace, if there is one.
//
// Every path is followed to its end, so a nil error also shows liveness: once
// faults stop, the world comes to rest with every job ended and nothing leaked.
// No path runs in a circle, because each ordinary move raises an object's version,
// finishes something that was pending, or moves the clock.
//
// States are told apart by a 64-bit hash. The scenario's seed and delays play no part.
func Explore(s Scenario, b Bounds) (Report, error) {
	if b.Faults < 0 || b.Faults > 100 || b.States < 0 || b.Depth < 0 {
		return Report{}, errors.New("bounds: Faults must be from 0 to 100, and States and Depth may not be negative")
	}
	b.States, b.Depth = cmp.Or(b.States, 1_000_000), cmp.Or(b.Depth, 2000)
	w, err := New(s.silent())
	if err != nil {
		return Report{}, err
	}
	w.agenda, w.trace, w.patched = nil, nil, map[patchKey]patchResult{}
	x := &search{w: w, bounds: b, tape: record(w), seen: map[uint64]cheapest{}, numbers: map[Move]uint32{},
		calm: map[string]bool{}, crashed: map[string]uint32{}}
	x.report.Outcomes = map[string]int{}
	err = x.run()
	x.report.States = len(x.seen)
	return x.report, err
}

type search struct {
	w      *World
	bounds Bounds
	tape   *tape
	report Report

	seen    map[uint64]cheapest
	paths   []path // by the state's number
	moves   []Move
	numbers map[Move]uint32 // of moves
	next    level
	options []option

	calm    map[string]bool   // the outcomes without faults
	crashed map[string]uint32 // those with crashes alone, and a state that has each
}

// A path is the last step on the way to a state.
type path struct {
	from, move uint32
	lag        kindSet // the cache that stalled just before the move
	faults     uint8   // on the whole way
	disturbed  bool    // one of them may change the outcome
}

// cheapest holds the fewest faults with which a state has been reached, by any
// faults and by crashes alone. A way that needs no fewer can lead to nothing new.
type cheapest struct{ any, crashes uint8 }

const unreached = math.MaxUint8

// A level holds the snapshots of the states at one depth, end to end.
type level struct {
	words snapshot
	ends  []int
}

func (x *search) run() error {
	x.visit(path{})
	var state uint32
	var current level
	for ; len(x.next.ends) > 0; x.report.Depth++ {
		current, x.next = x.next, level{current.words[:0], current.ends[:0]}
		start := 0
		for _, end := range current.ends {
			if err := x.expand(state, current.words[start:end]); err != nil {
				return err
			}
			if len(x.seen) > x.bounds.States {
				return fmt.Errorf("%w: it has seen %d states by depth %d; raise Bounds.States or allow fewer faults",
					ErrTooManyStates, len(x.seen), x.report.Depth)
			}
			state, start = state+1, end
		}
	}
	x.report.Depth--
	return x.compareOutcomes()
}

// visit files the world's present state, unless it is known.
func (x *search) visit(p path) {
	start := len(x.next.words)
	x.next.words = x.tape.save(x.next.words)
	sum := x.next.words[start:].sum()
	best, known := x.seen[sum]
	if !known {
		best = cheapest{unreached, unreached}
	}
	if p.disturbed && best.any <= p.faults || best.crashes <= p.faults {
		x.next.words = x.next.words[:start]
		return
	}
	if best.any = min(best.any, p.faults); !p.disturbed {
		best.crashes = p.faults
	}
	x.seen[sum] = best
	x.paths, x.next.ends = append(x.paths, p), append(x.next.ends, len(x.next.words))
}

func (x *search) expand(state uint32, saved snapshot) error {
	w := x.w
	x.tape.load(saved)
	options, next := w.options(x.options[:0])
	if len(options) == 0 {
		w.judgeRest()
		x.noteOutcome(state)
	} else if x.report.Depth >= x.bounds.Depth {
		w.violate(AlwaysEnds, "the world is not at rest after %d moves", x.report.Depth)
		options = nil
	}
	if w.violation != nil || len(options) == 0 { // at rest, no job is left for a fault to disturb
		return x.found(x.traceTo(state))
	}
	spare := x.bounds.Faults - int(x.paths[state].faults)
	if spare > 0 {
		options = w.faultOptions(options, next, w.scenario.Faults&^Lag)
	}
	x.options = options
	for _, o := range options {
		if err := x.try(state, saved, o, 0); err != nil {
			return err
		}
		if w.scenario.Faults&Lag == 0 || spare == 0 || spare == 1 && o.fault != 0 {
			continue
		}
		// A cache that stalls any earlier than the first change that it misses makes no difference.
		for kinds := w.published; kinds != 0; kinds &= kinds - 1 {
			if err := x.try(state, saved, o, kinds&-kinds); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *search) try(state uint32, saved snapshot, o option, lag kindSet) error {
	w := x.w
	x.tape.load(saved)
	p := x.paths[state]
	p.from, p.move, p.lag = state, x.number(o.Move), lag
	if w.published = 0; lag != 0 {
		w.lagging |= lag
		x.charge(&p, Lag)
	}
	if o.fault != 0 {
		x.charge(&p, o.fault)
	}
	o.do()
	x.report.Moves++
	if w.violation != nil {
		return x.found(x.follow(x.traceTo(state), p))
	}
	x.visit(p)
	return nil
}

// charge counts a fault that is about to strike. A crash that loses the arbiter's
// writes puts their jobs into a later round, as if they had been created later, and
// so may lead where the scenario otherwise does not.
func (x *search) charge(p *path, f Fault) {
	x.report.Struck |= f
	p.faults, p.disturbed = p.faults+1, p.disturbed || f != Crash || x.w.outbox.has(kube.Key{})
}

func (x *search) number(m Move) uint32 {
	n, ok := x.numbers[m]
	if !ok {
		n = uint32(len(x.moves))
		x.moves, x.numbers[m] = append(x.moves, m), n
	}
	return n
}

func (x *search) traceTo(state uint32) []Move {
	if state == 0 || x.w.violation == nil {
		return nil
	}
	p := x.paths[state]
	return x.follow(x.traceTo(p.from), p)
}

func (x *search) follow(trace []Move, p path) []Move {
	if p.lag != 0 {
		trace = append(trace, Move{fault: Lag, key: p.lag.key()})
	}
	return append(trace, x.moves[p.move])
}

// found returns the violation, if there is one, with the story of its trace.
func (x *search) found(trace []Move) error {
	v := x.w.violation
	if v != nil {
		v.Trace, v.story, v.final = trace, replay(x.w.scenario, trace).trace.entries(), true
	}
	return x.w.verdict()
}

func (x *search) noteOutcome(state uint32) {
	var ends []string
	for _, job := range x.w.Jobs() {
		ends = append(ends, strings.TrimSuffix(string(job.Status.Phase)+"/"+job.Status.Reason, "/"))
	}
	outcome := strings.Join(ends, ", ")
	x.report.Outcomes[outcome]++
	if _, known := x.crashed[outcome]; x.paths[state].faults == 0 {
		x.calm[outcome] = true
	} else if !x.paths[state].disturbed && !known {
		x.crashed[outcome] = state
	}
}

func (x *search) compareOutcomes() error {
	for _, outcome := range slices.Sorted(maps.Keys(x.crashed)) {
		if !x.calm[outcome] {
			x.w.violate(ForgetsNothing, "the jobs end as %q, which they never do without a crash", outcome)
			return x.found(x.traceTo(x.crashed[outcome]))
		}
	}
	return nil
}
