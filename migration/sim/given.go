package sim

import (
	"fmt"
	"time"

	"github.com/podmove/podmove/internal/apidefaults"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// given is what the input shows of the cluster beyond itself. An input is often
// partial, and the world must not take what it leaves out for damage.
type given struct {
	start     int64               // the first second of the world, in which nothing of the input was created
	salt      uint64              // makes new names and UIDs differ from the input's
	absent    map[string]bool     // UIDs of owners that objects name, but that were never stored
	workloads map[string]baseline // by UID
}

// A baseline is a workload as the input had it.
type baseline struct {
	workload *kube.Workload // nil for one that was created later
	unseen   int            // replicas that have no pod in the input; negative for a surplus
	loose    bool           // its selector misses some of its own pods, so it cannot be trusted
	rolling  bool           // several of its ReplicaSets want pods
}

func (b baseline) replicas() int {
	if b.workload == nil {
		return 0
	}
	return b.workload.Replicas()
}

func (w *World) populate(input []kube.Object, start time.Time) error {
	for i, o := range input {
		if err := usable(o); err != nil {
			return fmt.Errorf("object %d of the scenario %w", i, err)
		}
		w.given.salt += hashText(0, o.Meta().UID)
	}
	if start.IsZero() {
		start = apidefaults.Now(input)
	}
	w.given.absent, w.given.workloads = map[string]bool{}, map[string]baseline{}
	w.objects.rows = make(map[kube.Key]kube.Object, len(input))
	w.clock = start.Unix()
	stored := make([]kube.Object, len(input))
	for i, o := range input {
		o = shallow(o)
		if meta := o.Meta(); meta.Name == "" && meta.GenerateName != "" {
			meta.Name = w.generateName(o)
		}
		if o.Meta().Name == "" {
			return fmt.Errorf("object %d of the scenario, a %s, has no metadata.name", i, o.Key().Kind)
		}
		stored[i] = o
	}
	apidefaults.All(stored, start)
	byUID := make(map[string]kube.Object, len(stored))
	for _, o := range stored {
		meta := o.Meta()
		if w.objects.has(o.Key()) {
			return fmt.Errorf("%v is in the scenario twice", o.Key())
		}
		if other := byUID[meta.UID]; other != nil {
			return fmt.Errorf("%v and %v have the same metadata.uid, %s: leave it out to get a new one", other.Key(), o.Key(), meta.UID)
		}
		byUID[meta.UID] = o
		w.objects.set(o.Key(), o)
		w.clock = max(w.clock, meta.CreationTimestamp.Time().Unix()+1)
	}
	if w.given.start = w.clock; w.Now().Year() > 9000 { // the API's times end with the year 9999
		return fmt.Errorf("the start, or the newest metadata.creationTimestamp, is in the year %d, which leaves no time to run", w.Now().Year())
	}
	for _, o := range stored {
		w.given.noteAbsentOwners(w, o)
		if workload, ok := o.(*kube.Workload); ok {
			if err := validateWorkload(workload, workload); err != nil {
				return fmt.Errorf("%v: %w", o.Key(), err)
			}
			w.given.workloads[workload.UID] = w.baselineOf(workload)
		}
	}
	for _, o := range stored {
		switch o := o.(type) {
		case *kube.PodDisruptionBudget:
			if o.Status == nil {
				w.objects.set(o.Key(), migration.CountBudget(w.cluster, o, w.Now()))
			}
		case *migration.Job:
			w.inherit(o)
		case *kube.Pod:
			w.inheritLoss(o)
		}
		w.agenda.begin(o)
	}
	return nil
}

func (g *given) noteAbsentOwners(w *World, o kube.Object) {
	for _, ref := range o.Meta().OwnerReferences {
		if !g.absent[ref.UID] && w.owner(o, &ref) == nil {
			g.absent[ref.UID] = true
		}
	}
}

func (w *World) baselineOf(workload *kube.Workload) baseline {
	b := baseline{workload: workload}
	active, leaving := w.cluster.Census(workload.UID).Active, 0
	for p := range w.cluster.Owned(workload.UID) {
		if p.Terminating() {
			leaving++
		}
		b.loose = b.loose || !workload.Selector().Matches(p.Labels)
	}
	b.loose = b.loose || active+leaving == 0 && !selectsTemplate(workload)
	wanting := 0
	for child := range w.cluster.Children(workload.UID) {
		wanting += min(child.Replicas(), 1)
	}
	b.rolling = wanting > 1
	if b.unseen = b.replicas() - active; b.unseen > 0 {
		b.unseen = max(0, b.unseen-leaving) // a pod that is on its way out is still to be replaced
	}
	return b
}

func selectsTemplate(o *kube.Workload) bool { return o.Selector().Matches(o.Spec.Template.Labels) }

// hashText folds text into h, alike in every process.
func hashText(h uint64, text string) uint64 {
	h ^= 0xcbf29ce484222325
	for i := range len(text) {
		h = (h ^ uint64(text[i])) * 0x100000001b3
	}
	return mix(h, uint64(len(text)))
}
