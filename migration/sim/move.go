package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// A Move is one indivisible thing that happens in a world: one turn of a
// component, one API write of the controller, or a fault. It is comparable, and
// [ParseTrace] reads back what String prints.
type Move struct {
	verb  verb
	fault Fault
	key   kube.Key
	node  string        // where the scheduler binds; "" leaves the choice to it
	span  time.Duration // how far the clock moves
}

type verb uint8

const (
	inject    verb = iota // a fault strikes
	admit                 // the controller arbitrates
	reconcile             // the controller looks at one job
	send                  // the controller's next write reaches the API server
	deliver               // a lagging cache takes one change
	catchUp               // a lagging cache takes all changes at once
	schedule              // the scheduler places a pod or a Reservation
	kubelet               // the kubelet starts or stops a pod
	honour                // a pod's owner acts on a soft eviction
	replicate             // a workload's controller makes or deletes pods
	roll                  // the Deployment controller scales ReplicaSets
	upkeep                // the Reservation controller expires or fills a Reservation
	recount               // the disruption controller refreshes a budget
	collect               // the garbage collector deletes a dependent
	relent                // the user takes back a pause or a finalizer
	wait                  // the clock moves on
)

var verbNames = [...]string{"", "admit", "reconcile", "send", "deliver", "catch-up", "schedule", "kubelet", "honour",
	"replicate", "roll", "upkeep", "recount", "collect", "relent", "wait"}

// Fault returns the fault that the move injects, or 0 for an ordinary move.
func (m Move) Fault() Fault { return m.fault }

// Key names the object that the move is about. A move of the clock or of the
// whole controller has none, and a move of a cache has only a kind.
func (m Move) Key() kube.Key { return m.key }

// String gives the move as one line of a trace, such as "schedule Pod/shop/web-1 @node-2".
func (m Move) String() string {
	words := []string{verbNames[m.verb]}
	if m.verb == inject {
		words[0] = m.fault.String()
	}
	if k := m.key; k != (kube.Key{}) {
		words = append(words, strings.Join(slices.DeleteFunc([]string{k.Kind, k.Namespace, k.Name}, func(s string) bool { return s == "" }), "/"))
	}
	if m.node != "" {
		words = append(words, "@"+m.node)
	}
	if m.span != 0 {
		words = append(words, "+"+m.span.String())
	}
	return strings.Join(words, " ")
}

// ParseTrace reads moves, one a line, as a [Violation] prints them. It skips
// blank lines and everything after a "#".
func ParseTrace(text string) ([]Move, error) {
	var moves []Move
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		m, err := parseMove(words)
		if err != nil {
			return nil, fmt.Errorf("trace line %d: %w", i+1, err)
		}
		moves = append(moves, m)
	}
	return moves, nil
}

func parseMove(words []string) (m Move, err error) {
	if v := slices.Index(verbNames[:], words[0]); v > 0 {
		m.verb = verb(v)
	} else if m.fault = faultNamed(words[0]); m.fault == 0 {
		return m, fmt.Errorf("%q is neither a move nor a fault", words[0])
	}
	for _, word := range words[1:] {
		switch word[0] {
		case '@':
			m.node = word[1:]
		case '+':
			if m.span, err = time.ParseDuration(word[1:]); err != nil {
				return m, err
			}
		default:
			parts := strings.SplitN(word, "/", 3)
			m.key = kube.Key{Kind: parts[0]}
			if len(parts) > 1 {
				m.key.Name = parts[len(parts)-1]
			}
			if len(parts) > 2 {
				m.key.Namespace = parts[1]
			}
		}
	}
	return m, nil
}

// A turn is what a move would do now. Working it out changes nothing.
type turn struct {
	do     func()    // nil when there is nothing to do
	wake   time.Time // when the answer changes by itself; zero if never
	evicts bool      // it needs a token of evictQPS
}

func (w *World) turn(m Move) turn {
	switch m.verb {
	case inject:
		return turn{do: w.strike(m)}
	case admit:
		return w.admit()
	case reconcile:
		return w.reconcile(m.key)
	case send:
		return turn{do: w.send(m.key, 0)}
	case deliver:
		return turn{do: w.deliver(m.key.Kind, 1)}
	case catchUp:
		return turn{do: w.deliver(m.key.Kind, maxBacklog)}
	case schedule:
		return turn{do: w.schedule(m.key, m.node)}
	case kubelet:
		return turn{do: w.kubelet(m.key)}
	case honour:
		return turn{do: w.honour(m.key)}
	case replicate:
		return w.replicate(m.key)
	case roll:
		return w.roll(m.key)
	case upkeep:
		return w.upkeep(m.key)
	case recount:
		return w.recount(m.key)
	case collect:
		return turn{do: w.collect(m.key)}
	case relent:
		return turn{do: w.relent(m.key)}
	default:
		return turn{do: w.wait(m.span)}
	}
}

func (w *World) wait(span time.Duration) func() {
	if span <= 0 || span%time.Second != 0 {
		return nil
	}
	return func() {
		if !w.external {
			w.judgeQuiet(w.Now().Add(span).Unix())
		}
		w.pass(span)
	}
}

func (w *World) pass(span time.Duration) {
	w.clock += int64(span / time.Second)
	w.backedOff.clear()
}

// An option is a move that can be made, with what it does.
type option struct {
	Move
	do func()
}

// options appends every ordinary move that would change something, in a fixed
// order. The clock moves only when nothing else can; next is how far it would go.
func (w *World) options(all []option) (_ []option, next time.Duration) {
	start, now := len(all), w.Now()
	awaited := false // something other than the expiry of a Reservation
	try := func(m Move) {
		t := w.turn(m)
		if t.do != nil {
			all = append(all, option{m, t.do})
		}
		if span := ceil(t.wake).Sub(now); !t.wake.IsZero() && span > 0 {
			next, awaited = min(cmp.Or(next, span), span), awaited || m.verb != upkeep
		}
	}
	try(Move{verb: admit})
	for _, k := range sortedKeys(w.outbox.rows) {
		try(Move{verb: send, key: k})
	}
	for _, k := range w.cachedJobKeys() {
		try(Move{verb: reconcile, key: k})
	}
	for _, k := range sortedKeys(w.backlog.rows) {
		if len(w.backlog.get(k)) > 1 {
			try(Move{verb: deliver, key: k})
		}
		try(Move{verb: catchUp, key: k})
	}
	for _, k := range sortedKeys(w.vacancies.rows) {
		if !w.objects.has(k) {
			try(Move{verb: replicate, key: k})
		}
	}
	for _, o := range w.Objects() {
		k := o.Key()
		for _, v := range duties(o) {
			if v != schedule {
				try(Move{verb: v, key: k})
				continue
			}
			for _, node := range w.choices(o) {
				try(Move{verb: v, key: k, node: node})
			}
		}
		if w.abandoned(o) {
			try(Move{verb: collect, key: k})
		}
	}
	if len(all) == start && awaited {
		try(Move{verb: wait, span: next})
	}
	return all, next
}

// duties lists the components that may have something to do for an object.
func duties(o kube.Object) []verb {
	switch o.(type) {
	case *kube.Pod:
		return []verb{schedule, kubelet, honour}
	case *reservation.Reservation:
		return []verb{schedule, upkeep, relent}
	case *kube.Workload:
		return []verb{replicate, roll}
	case *kube.PodDisruptionBudget:
		return []verb{recount}
	case *migration.Job:
		return []verb{relent}
	}
	return nil
}

// Moves lists everything that can happen next: the ordinary moves, then those of
// the scenario's faults. Kubelets have no fixed delay here, a scheduler may
// choose any node that fits, and the clock moves only when nothing else can.
// The list costs a pass over all objects; [World.Run] does not use it.
func (w *World) Moves() []Move {
	options, next := w.options(nil)
	options = w.faultOptions(options, next, w.scenario.Faults)
	moves := make([]Move, 0, len(options))
	for _, o := range options {
		moves = append(moves, o.Move)
	}
	return moves
}

// ErrImpossible is returned for a move that cannot be made in the world's present state.
var ErrImpossible = errors.New("the move cannot be made now")

// Apply makes the moves in order. It stops with [ErrImpossible] at one that
// cannot be made, and with a [*Violation] at one that breaks an invariant.
func (w *World) Apply(moves ...Move) error {
	w.agenda.bypassed = true
	w.agenda.excuse()
	for _, m := range moves {
		do := w.turn(m).do
		if do == nil {
			return fmt.Errorf("%v: %w", m, ErrImpossible)
		}
		w.play(m, do)
		if w.violation != nil {
			break
		}
	}
	return w.verdict()
}

// play makes a move and adds it to the trace.
func (w *World) play(m Move, do func()) {
	w.trace.begin(m)
	if m.verb == inject && w.scenario.OnFault != nil {
		w.scenario.OnFault(w.Now(), m)
	}
	do()
	w.agenda.played(m)
}

// ceil rounds up to the whole seconds in which the clock moves.
func ceil(t time.Time) time.Time {
	if t.Nanosecond() == 0 {
		return t
	}
	return t.Truncate(time.Second).Add(time.Second)
}

func jobKey(name string) kube.Key { return kube.Key{Kind: migration.Kind, Name: name} }
