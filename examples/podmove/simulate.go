package main

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/plan"
	"github.com/podmove/podmove/migration/sim"
)

// A simulation is one run of the simulate command.
type simulation struct {
	*session
	world   *sim.World
	drained *plan.Plan
	log     *jobLog
	struck  []string // the faults so far
	before  []usage  // for the page
	broken  error    // the guarantee that did not hold, if any
}

func (s *session) simulate() (exit, error) {
	m := &simulation{session: s, drained: new(plan.Plan)}
	var err error
	if s.trace == "" {
		err = m.run(func(sim.Change) {})
	} else {
		err = writeFile(s.trace, m.runTraced)
	}
	if err != nil {
		return exitBadInput, err
	}
	r := m.report()
	if s.html != "" {
		if err := writePage(s.html, r, compare(m.before, measure(m.world.Cluster()), m.drained.Nodes)); err != nil {
			return exitBadInput, err
		}
	}
	if m.broken != nil {
		s.note("%v", m.broken)
	}
	status := exitFor(m.broken == nil && len(r.Blocked) == 0 && len(r.Setbacks()) == 0)
	if s.json {
		if len(r.Blocked) > 0 { // the List has no job to show for them
			s.note("the drain leaves %s; podmove plan says why", count(len(r.Blocked), "blocked pod"))
		}
		return status, m.printList()
	}
	r.print(s.out)
	return status, nil
}

func (m *simulation) run(trace func(sim.Change)) (err error) {
	scenario := sim.Scenario{
		Objects: m.input.Objects, Config: m.cfg, Start: m.input.Now, Seed: m.seed,
		OnFault: func(_ time.Time, move sim.Move) { m.struck = append(m.struck, move.Fault().String()) },
		OnChange: func(c sim.Change) {
			trace(c)
			m.log.note(c)
			if len(m.log.rows) > 0 {
				m.progress.update(m.log.status)
			}
		},
	}
	if m.faults {
		scenario.Faults = sim.AllFaults
	}
	if m.world, err = sim.New(scenario); err != nil {
		return err
	}
	m.log = newJobLog(m.world, m.cfg)
	if m.html != "" {
		m.before = measure(m.world.Cluster())
	}
	if len(m.drain) > 0 {
		if err := m.startDrain(); err != nil {
			return err
		}
	}
	m.broken = m.world.Run()
	m.progress.clear()
	return nil
}

func (m *simulation) startDrain() (err error) {
	if m.drained, err = m.planDrain(m.world.Cluster(), m.world.Now()); err != nil {
		return err
	}
	for _, node := range m.drained.Nodes {
		if err := m.world.Patch(kube.Key{Kind: kube.KindNode, Name: node}, `{"spec":{"unschedulable":true}}`); err != nil {
			return fmt.Errorf("cordon %s: %w", node, err)
		}
	}
	for _, job := range m.drained.Jobs() {
		if _, err := m.world.Create(job); err != nil {
			return fmt.Errorf("create %v: %w", job.Key(), err)
		}
	}
	return nil
}

func (m *simulation) runTraced(w *bufio.Writer) error {
	var failed error
	err := m.run(func(c sim.Change) {
		object, err := m.input.JSON(c.Object)
		failed = cmp.Or(failed, err)
		fmt.Fprintf(w, `{"time":"%s","type":"%s","object":%s}`+"\n", c.Time.Format(time.RFC3339), c.Type, object)
	})
	return cmp.Or(err, failed)
}

// printList writes a v1 List, an object a line.
func (m *simulation) printList() error {
	fmt.Fprint(m.out, `{"apiVersion":"v1","kind":"List","items":[`)
	for i, o := range m.world.Objects() {
		text, err := m.input.JSON(o)
		if err != nil {
			return err
		}
		if i > 0 {
			fmt.Fprint(m.out, ",")
		}
		fmt.Fprintf(m.out, "\n%s", text)
	}
	fmt.Fprint(m.out, "\n]}\n")
	return nil
}

func (m *simulation) report() *report {
	r := &report{Title: "Simulation of " + count(len(m.log.rows), "job"), Rows: m.log.close()}
	if len(m.drain) > 0 {
		r.Title = "Simulated drain of " + some(m.drained.Nodes, 4)
	}
	r.addUnmoved(m.drained)
	// A pod that had a job already is told of in that job's row.
	r.Blocked = slices.DeleteFunc(r.Blocked, func(b blockedPod) bool { return b.Code == migration.CodePodBusy })
	for _, row := range r.Rows {
		r.Length = max(r.Length, row.End())
	}
	setbacks := len(r.Setbacks())
	r.Figures = []figure{tally(len(r.Rows)-setbacks, "succeeded", good)}
	if setbacks > 0 {
		r.Figures = append(r.Figures, tally(setbacks, "did not", bad))
	}
	if len(m.drain) > 0 {
		r.Figures = append(r.Figures, tally(len(r.Blocked), "blocked", bad))
	}
	r.Figures = append(r.Figures, figure{Value: brief(r.Length), Label: "simulated"},
		tally(m.world.Writes(), plural(m.world.Writes(), "API write"), normal))
	if m.faults {
		r.Figures = append(r.Figures, tally(len(m.struck), fmt.Sprintf("%s from seed %d", plural(len(m.struck), "fault"), m.seed), wary))
	}
	if len(m.struck) > 0 {
		r.Notes = append(r.Notes, "Faults: "+census(m.struck)+".")
	}
	if m.log.earlier > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("Not shown: %s that had ended before.", count(m.log.earlier, "job")))
	} else if len(r.Rows) == 0 && len(m.drain) == 0 {
		r.Notes = append(r.Notes, "The input has no PodMigrationJob. Add one, or use --drain NODE.")
	}
	return r
}

// census counts equal names: "2 Crash, 1 Lag".
func census(names []string) string {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, grouped(counts[name])+" "+name)
	}
	return strings.Join(parts, ", ")
}
