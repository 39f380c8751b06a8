package main

import (
	"bufio"
	"fmt"
	"strings"
	"time"

	"github.com/podmove/podmove/internal/load"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/plan"
)

// planJSON is what plan prints as JSON.
type planJSON struct {
	Moves   []moveJSON   `json:"moves"`
	Blocked []blockedPod `json:"blocked"`
	Staying []string     `json:"staying"`
}

type moveJSON struct {
	Pod  string         `json:"pod"`
	From string         `json:"from"`
	To   string         `json:"to"`
	Mode migration.Mode `json:"mode"`
	Wave int            `json:"wave"`
}

func (s *session) plan() (exit, error) {
	state := cluster.New(s.input.Objects...)
	p, err := s.planDrain(state, s.input.Now)
	if err != nil {
		return exitBadInput, err
	}
	if s.cfg.DryRun {
		s.note("dryRun is set, so a controller with this configuration aborts each job of the plan")
	}
	r := planReport(p)
	if s.jobs != "" {
		if err := writeFile(s.jobs, func(w *bufio.Writer) error { return writeJobs(w, p) }); err != nil {
			return exitBadInput, err
		}
	}
	if s.html != "" {
		before := measure(state)
		carryOut(p, state)
		if err := writePage(s.html, r, compare(before, measure(state), p.Nodes)); err != nil {
			return exitBadInput, err
		}
	}
	status := exitFor(len(p.Blocked) == 0)
	if !s.json {
		r.print(s.out)
		return status, nil
	}
	out := planJSON{[]moveJSON{}, append([]blockedPod{}, r.Blocked...), []string{}}
	for _, m := range p.Moves {
		out.Moves = append(out.Moves, moveJSON{podName(m.Pod), m.From, m.To, m.Mode, m.Wave})
	}
	for _, stay := range p.Staying {
		out.Staying = append(out.Staying, podName(stay.Pod))
	}
	return status, printJSON(s.out, out)
}

func (s *session) planDrain(state *cluster.State, now time.Time) (*plan.Plan, error) {
	s.progress.update(func() string { return "planning the drain of " + count(len(s.drain), "node") })
	defer s.progress.clear()
	return plan.Drain(s.cfg, state, plan.Options{Nodes: s.drain, Selector: s.selector, Mode: s.mode, Jobs: s.storedJobs()}, now)
}

func writeJobs(w *bufio.Writer, p *plan.Plan) error {
	fmt.Fprintf(w, "# Cordon these nodes first, then kubectl create -f this file: %s\n", visible(strings.Join(p.Nodes, " ")))
	for _, job := range p.Jobs() {
		fmt.Fprint(w, "---\n")
		if err := load.WriteYAML(w, job); err != nil {
			return err
		}
	}
	return nil
}

// carryOut puts each pod where the plan says that it will be.
func carryOut(p *plan.Plan, state *cluster.State) {
	for _, pod := range p.Leaving {
		state.Delete(pod)
	}
	for _, m := range p.Moves {
		moved := *m.Pod
		moved.Spec.NodeName = m.To
		state.Set(&moved)
	}
}

func planReport(p *plan.Plan) *report {
	r := &report{Title: "Plan to drain " + some(p.Nodes, 4), Length: p.Duration}
	for _, m := range p.Moves {
		row := row{Pod: podName(m.Pod), From: m.From, To: m.To, Mode: m.Mode, Wave: m.Wave, Forecast: m.Forecast && m.To != ""}
		if m.Start > 0 {
			row.Spans = []span{{queued, 0, m.Start}}
		}
		row.Spans = append(row.Spans, span{moving, m.Start, m.End})
		r.Rows = append(r.Rows, row)
	}
	r.addUnmoved(p)
	r.Figures = []figure{
		{Value: grouped(len(p.Moves)), Label: plural(len(p.Moves), "move")},
		{Value: grouped(p.Waves), Label: plural(p.Waves, "wave")},
		{Value: brief(p.Duration), Label: "estimated"},
		tally(len(p.Blocked), "blocked", bad),
		tally(len(p.Staying), "staying", normal),
	}
	return r
}

// addUnmoved notes the pods for which a plan has no move.
func (r *report) addUnmoved(p *plan.Plan) {
	for _, b := range p.Blocked {
		r.Blocked = append(r.Blocked, blockedPod{podName(b.Pod), string(b.Code), b.Message})
	}
	for _, stay := range p.Staying {
		r.Staying = addTo(r.Staying, string(stay.Reason), podName(stay.Pod))
	}
	for _, pod := range p.Leaving {
		r.Staying = addTo(r.Staying, "Terminating", podName(pod))
	}
}
