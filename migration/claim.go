package migration

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// What podmove stores on a job. This is a file format: jobs in flight must
// survive an upgrade.
const (
	// annotationAdmitted holds the job's UID, so that a copy of the job is not admitted too.
	annotationAdmitted    = "podmove/admitted"
	annotationAdmittedAt  = "podmove/admitted-at"
	annotationPod         = "podmove/pod" // namespace/name/uid
	annotationMode        = "podmove/mode"
	annotationSourceNode  = "podmove/source-node"
	annotationController  = "podmove/controller" // kind/name/uid
	annotationWatched     = "podmove/controller-seen"
	annotationWorkload    = "podmove/workload"    // uid
	annotationReservation = "podmove/reservation" // own/name or supplied/name
	annotationAvoid       = "podmove/avoid-nodes"
	annotationNewestPods  = "podmove/newest-pods" // see baseline
	annotationDiscarded   = "podmove/discarded-reservations"
	// annotationPassed is Koordinator's mark of admission. It is written, never trusted.
	annotationPassed = "descheduler.koordinator.sh/passed-arbitration"

	// finalizer keeps a job until it has undone what the garbage collector would not:
	// the release of its pod, or a Reservation that Koordinator made for it.
	finalizer = "podmove/clean-up"
)

// A ref identifies an object: scope is a pod's namespace or a controller's kind.
type ref struct{ scope, name, uid string }

func parseRef(s string) (r ref) {
	r.scope, s, _ = strings.Cut(s, "/")
	r.name, r.uid, _ = strings.Cut(s, "/")
	return r
}

func (r ref) encode() string {
	if r == (ref{}) {
		return ""
	}
	return r.scope + "/" + r.name + "/" + r.uid
}

func (r ref) String() string { return r.scope + "/" + r.name }

// is reports whether p is the pod that r means.
func (r ref) is(p *kube.Pod) bool { return p != nil && (r.uid == "" || r.uid == p.UID) }

func controllerOf(p *kube.Pod) ref {
	if c := p.Controller(); c != nil {
		return ref{c.Kind, c.Name, c.UID}
	}
	return ref{}
}

// A claim is what a job is about. Admission writes it into annotations, so that
// it stays true after the pod is gone and whatever becomes of the spec.
type claim struct {
	admitted    bool
	damaged     bool // someone has removed an annotation, so this comes from the spec
	watched     bool // the controller is of a kind that can be read, and was seen at admission
	own         bool // the job makes the Reservation
	unscheduled bool // the pod had no node at admission
	mode        Mode
	pod         ref
	controller  ref
	node        string // the one that the pod leaves
	reservation string // empty when the job reserves nothing
}

// newClaim is what job would be about if it were admitted now.
func newClaim(cfg *Config, job *Job, pod *kube.Pod) claim {
	c := claim{
		admitted: true, mode: cfg.mode(job.Spec.Mode),
		pod: ref{pod.Namespace, pod.Name, pod.UID}, controller: controllerOf(pod),
		node: pod.Spec.NodeName, unscheduled: pod.Spec.NodeName == "",
	}
	if cfg.reserves(pod, c.mode) {
		c.reservation, c.own = job.wantedReservation()
	}
	return c
}

// admitted reports whether podmove admitted this very job.
func (j *Job) admitted() bool {
	uid, ok := j.Annotations[annotationAdmitted]
	return ok && uid == j.UID
}

// claim reads the job's claim, from its spec if it was not admitted.
func (j *Job) claim() claim {
	if !j.admitted() {
		return j.unrecordedClaim()
	}
	whole := true
	get := func(key string) string {
		value, ok := j.Annotations[key]
		whole = whole && ok
		return value
	}
	how, name, _ := strings.Cut(get(annotationReservation), "/")
	c := claim{
		admitted: true, own: how == "own", reservation: name,
		node: get(annotationSourceNode), mode: Mode(get(annotationMode)),
		pod: parseRef(get(annotationPod)), controller: parseRef(get(annotationController)),
	}
	begun := j.begun()
	c.unscheduled, c.watched = c.node == "", begun && j.Annotations[annotationWatched] != ""
	if !whole || c.pod.name == "" || c.mode == "" || c.unscheduled && begun ||
		c.mode == ReservationFirst && name == "" || c.follows() && c.controller.name == "" {
		c = j.unrecordedClaim()
		c.admitted, c.damaged = true, true
	}
	return c
}

func (j *Job) unrecordedClaim() claim {
	c := claim{
		// A job that Koordinator took as far as the eviction has had its turn.
		admitted: j.begun(),
		mode:     cmp.Or(j.Spec.Mode, ReservationFirst),
		pod:      j.unrecordedPod(),
	}
	if c.mode != EvictDirectly {
		c.reservation, c.own = j.wantedReservation()
	}
	return c
}

func (j *Job) unrecordedPod() ref {
	pod := ref{j.Spec.PodRef.Namespace, j.Spec.PodRef.Name, j.Spec.PodRef.UID}
	if seen := j.condition(conditionPodIdentified); seen != nil && pod.uid == "" {
		pod.uid = seen.Message
	}
	return pod
}

// complete fills in what a claim without annotations lacks, from the objects
// that are left. Either may be nil.
func (c *claim) complete(pod *kube.Pod, r *reservation.Reservation) {
	if c.pod.is(pod) {
		c.node, c.controller = pod.Spec.NodeName, controllerOf(pod)
	} else if r != nil && len(r.Spec.Owners) == 1 && r.Spec.Owners[0].Controller != nil {
		o := r.Spec.Owners[0].Controller
		c.controller = ref{o.Kind, o.Name, o.UID}
	}
}

// wantedReservation names the Reservation that the spec asks for.
func (j *Job) wantedReservation() (name string, own bool) {
	if name = j.referencedReservation(); name != "" {
		return name, name == j.UID
	}
	if t := j.Spec.ReservationOptions.Template; t != nil && t.Name() != "" {
		return t.Name(), true
	}
	return cmp.Or(j.UID, j.Name, j.Spec.PodRef.UID, j.Spec.PodRef.Name), true
}

// made reports whether r is the job's to delete. Its name alone shows that only
// when it is the job's UID, which is how Koordinator marks its own.
func (j *Job) made(r *reservation.Reservation) bool {
	return r.Name == j.UID || slices.ContainsFunc(r.OwnerReferences, func(o kube.OwnerReference) bool {
		return o.Kind == Kind && o.UID == j.UID
	})
}

// A grant is everything that admission records.
type grant struct {
	claim
	at       kube.Time
	workload string
	avoid    []string // nodes that the pod's siblings are leaving
	newest   string
	inherits bool // its Reservation is there already
}

// record returns a copy of job with the grant written on it.
func (g *grant) record(job *Job) *Job {
	next := *job
	next.Annotations = make(map[string]string, len(job.Annotations)+12)
	maps.Copy(next.Annotations, job.Annotations)
	delete(next.Annotations, annotationDiscarded)
	set := func(key, value string) {
		if value == "" {
			delete(next.Annotations, key) // a copied job brings stale ones
		} else {
			next.Annotations[key] = value
		}
	}
	room, watched := "", ""
	if g.own {
		room = "own/" + g.reservation
	} else if g.reservation != "" {
		room = "supplied/" + g.reservation
	}
	if g.watched {
		watched = "true"
	}
	// These are written even when they are empty, so that the loss of one shows.
	a := next.Annotations
	a[annotationAdmitted], a[annotationPod], a[annotationMode] = job.UID, g.pod.encode(), string(g.mode)
	a[annotationSourceNode], a[annotationController], a[annotationReservation] = g.node, g.controller.encode(), room
	set(annotationPassed, "true")
	set(annotationAdmittedAt, g.at.String())
	set(annotationWatched, watched)
	set(annotationWorkload, g.workload)
	set(annotationAvoid, strings.Join(g.avoid, ","))
	set(annotationNewestPods, g.newest)

	next.Spec.PodRef.UID, next.Spec.Mode = g.pod.uid, g.mode
	if g.own {
		var r kube.ObjectReference
		if old := job.Spec.ReservationOptions.ReservationRef; old != nil {
			r = *old
		}
		r.Name, r.UID = g.reservation, "" // it may be made anew
		next.Spec.ReservationOptions.ReservationRef = &r
	}
	if (g.surges() || g.inherits) && !slices.Contains(job.Finalizers, finalizer) {
		next.Finalizers = append(slices.Clip(job.Finalizers), finalizer)
	}
	return &next
}

// surges reports whether the job will release its pod. An unscheduled pod is
// never touched, whatever the mode.
func (c *claim) surges() bool { return c.mode == SurgeFirst && !c.unscheduled }

// follows reports whether the job answers for where the replacement runs.
func (c *claim) follows() bool { return c.mode != EvictDirectly && !c.unscheduled }

// countsNewcomers reports whether the replacement has a name of its own.
func (c *claim) countsNewcomers() bool { return c.controller.scope != kube.KindStatefulSet }

// admittedAt is zero for a job that podmove did not admit.
func (j *Job) admittedAt() time.Time {
	if !j.admitted() {
		return time.Time{}
	}
	t, _ := time.Parse(time.RFC3339, j.Annotations[annotationAdmittedAt]) // zero if someone damaged it
	return t
}

// list reads an annotation that holds names with commas between them.
func (j *Job) list(annotation string) []string {
	return strings.FieldsFunc(j.Annotations[annotation], func(r rune) bool { return r == ',' || r == ' ' })
}
