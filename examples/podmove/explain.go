package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// An explanation is what explain prints as JSON.
type explanation struct {
	Pod     string   `json:"pod"`
	Verdict string   `json:"verdict"`
	Reasons []reason `json:"reasons"`
	Fits    []string `json:"fits"`
}

type reason struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (s *session) explain() (exit, error) {
	state := cluster.New(s.input.Objects...)
	pod := state.Pod(s.pod.Namespace, s.pod.Name)
	if pod == nil {
		return exitBadInput, s.noSuchPod()
	}
	round := migration.NewRound(s.cfg, state, s.storedJobs(), s.input.Now)
	check := func(mode migration.Mode) evict.Decision {
		job := migration.NewJob(s.cfg, pod)
		job.Spec.Mode = mode
		return round.Check(job)
	}
	// This mode adds no rules of its own to the protections, budgets and limits.
	decision := check(migration.EvictDirectly)
	fit := state.FitMove(cluster.Move{Pod: pod})

	e := explanation{Pod: podName(pod), Verdict: decision.Verdict().String(), Reasons: reasonsOf(decision), Fits: []string{}}
	for node := range fit.Nodes() {
		e.Fits = append(e.Fits, node.Name)
	}
	status := exitFor(decision.Verdict() == evict.Allow)
	if s.json {
		return status, printJSON(s.out, e)
	}

	place := "has no node yet"
	if pod.Spec.NodeName != "" {
		place = "is on " + pod.Spec.NodeName
	}
	s.out.line(strong, "Pod %s %s", e.Pod, place)
	s.out.gap()
	s.out.line(toneOf(decision.Verdict()), "%s: %s", e.Verdict, verdictPhrases[decision.Verdict()])
	for _, r := range e.Reasons {
		s.out.line(strong, "  %s", r.Code)
		s.out.paragraph("    ", r.Message)
	}
	s.printModes(check, e.Reasons)
	s.printFit(fit, e.Fits)
	return status, nil
}

var verdictPhrases = map[evict.Verdict]string{
	evict.Allow: "no protection, budget or limit holds it back",
	evict.Wait:  "it may not be evicted yet",
	evict.Deny:  "it may not be evicted",
}

func toneOf(v evict.Verdict) tone {
	return map[evict.Verdict]tone{evict.Allow: good, evict.Wait: wary, evict.Deny: bad}[v]
}

func reasonsOf(d evict.Decision) []reason {
	reasons := make([]reason, len(d.Reasons))
	for i, r := range d.Reasons {
		reasons[i] = reason{string(r.Code), r.Message()}
	}
	return reasons
}

// printModes gives the verdict of each mode, and spells out the reasons not yet told.
func (s *session) printModes(check func(migration.Mode) evict.Decision, told []reason) {
	s.out.heading("By mode")
	for _, mode := range []migration.Mode{migration.SurgeFirst, migration.ReservationFirst, migration.EvictDirectly} {
		d := check(mode)
		var codes, messages []string
		for _, r := range reasonsOf(d) {
			codes = append(codes, r.Code)
			if !slices.Contains(told, r) {
				told, messages = append(told, r), append(messages, r.Message)
			}
		}
		s.out.table("  ", [][]cell{{
			{fmt.Sprintf("%-16s", mode), normal}, {d.Verdict().String(), toneOf(d.Verdict())}, {strings.Join(slices.Compact(codes), ", "), normal},
		}})
		for _, m := range messages {
			s.out.paragraph("    ", m)
		}
	}
}

// printFit groups the nodes by their verdict, the commonest first.
func (s *session) printFit(fit *cluster.Fit, fits []string) {
	var verdicts []cluster.Verdict
	nodes := map[cluster.Verdict][]string{}
	for node, v := range fit.All() {
		if nodes[v] == nil && !v.Fits() {
			verdicts = append(verdicts, v)
		}
		nodes[v] = append(nodes[v], node.Name)
	}
	slices.SortStableFunc(verdicts, func(a, b cluster.Verdict) int { return len(nodes[b]) - len(nodes[a]) })

	s.out.heading("Where the replacement could run")
	rows := [][]cell{{{"fits", good}, {count(len(fits), "node"), normal}, {some(fits, 6), normal}}}
	if len(fits) == 0 {
		rows[0][0].tone = bad
	}
	for _, v := range verdicts {
		rows = append(rows, []cell{{v.String(), normal}, {count(len(nodes[v]), "node"), normal}, {some(nodes[v], 6), faint}})
	}
	s.out.table("  ", rows)
}

func (s *session) noSuchPod() error {
	var near []string
	for _, o := range s.input.Objects {
		if p, ok := o.(*kube.Pod); ok && strings.HasPrefix(p.Name, s.pod.Name) {
			near = append(near, podName(p))
		}
	}
	hint := ""
	if len(near) > 0 {
		hint = ", but it has " + some(near, 3)
	}
	return fmt.Errorf("--pod: the input has no pod %s/%s%s", s.pod.Namespace, s.pod.Name, hint)
}
