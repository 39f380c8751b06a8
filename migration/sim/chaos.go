package sim

import (
	"math/rand/v2"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// chaos draws the faults of a seeded run. A job meets a bounded number of them,
// and only in the first third of its time, so that it has the rest to get through.
type chaos struct {
	rand      *rand.Rand
	urn       []Fault // each fault as often as its weight
	met       map[string]int
	nodesLost int
}

func newChaos(s *Scenario) *chaos {
	if s.Faults&AllFaults == 0 {
		return nil
	}
	c := &chaos{rand: rand.New(rand.NewPCG(s.Seed, 0x706f646d6f7665)), met: map[string]int{}}
	for _, fault := range s.Faults.Split() {
		for range weight(fault) {
			c.urn = append(c.urn, fault)
		}
	}
	return c
}

// weight makes the faults that a job can survive common, and those that end it rare.
func weight(f Fault) int {
	switch {
	case f == Lag:
		return 40
	case f&(sendFaults|FailBind) != 0: // these have few moments to strike
		return 24
	case f&(Crash|Delay|EditJob|PauseJob|ExpireReservation|DeleteReservation|TerminateReservation|TakeReservation) != 0:
		return 8
	case f&(ScaleUp|NeverReady) != 0:
		return 3
	}
	return 1
}

// seconds draws from 1 to most. Without chaos it is most.
func (c *chaos) seconds(most int64) int64 {
	if c == nil {
		return most
	}
	return 1 + c.rand.Int64N(most)
}

// draw may return a fault to strike just before the next move.
func (c *chaos) draw(w *World, next Move) (Move, func()) {
	if c == nil || c.rand.IntN(5) != 0 {
		return Move{}, nil
	}
	job := c.victim(w, next)
	if job == nil || c.met[job.UID] >= w.scenario.FaultsPerJob {
		return Move{}, nil
	}
	if born := job.CreationTimestamp.Time(); w.Now().Sub(born) > job.Deadline().Sub(born)/3 {
		return Move{}, nil
	}
	m := Move{fault: c.urn[c.rand.IntN(len(c.urn))]}
	switch {
	case m.fault == Crash:
	case m.fault == Delay:
		m.span = time.Duration(c.seconds(3)) * time.Second
	case m.fault == Lag: // mostly the kinds that change most
		m.key.Kind = watched[min(c.rand.IntN(len(watched)), c.rand.IntN(len(watched)))]
	case m.fault&sendFaults != 0:
		if m.key = next.key; next.verb != send {
			return Move{}, nil
		}
	case m.fault == LoseNode && c.nodesLost > len(w.objects.rows)/1000:
		return Move{}, nil
	default:
		targets := w.targets(m.fault, job)
		if len(targets) == 0 {
			return Move{}, nil
		}
		m.key = targets[c.rand.IntN(len(targets))]
	}
	do := w.strike(m)
	if do != nil {
		c.met[job.UID]++
		if m.fault == LoseNode {
			c.nodesLost++
		}
	}
	return m, do
}

// victim is the job that the move is for or, failing that, any that is being worked on.
func (c *chaos) victim(w *World, next Move) *migration.Job {
	key := next.key
	if box := w.outbox.get(key); next.verb == send && key == (kube.Key{}) {
		key = box.writes[0].key
	}
	if open := w.agenda.open.order; key.Kind != migration.Kind && len(open) > 0 {
		key = open[c.rand.IntN(len(open))]
	}
	job, _ := w.Get(key).(*migration.Job)
	return job
}
