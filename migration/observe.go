package migration

import (
	"fmt"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// An Observation is the few objects that one job's next step depends on.
type Observation struct {
	// Failure is how the job's last action failed, or nil.
	Failure *Failure

	state  *cluster.State
	job    *Job
	claim  claim
	live   bool
	unread error // why it is not live, though that was asked for

	pod         *kube.Pod // under the claimed name, so perhaps a namesake
	reservation *reservation.Reservation
	node        *kube.Node // the reserved one; from a live read only

	// The rest matters once the job has begun.
	newcomers   newcomers
	controller  *kube.Workload // nil unless it is of a kind that can be read live
	wanted      ref            // the replacement, as far as its name is known
	replacement *kube.Pod      // nil if that pod was not found
}

// newcomers sums up the pods that the controller made since the job's admission.
type newcomers struct {
	// current means that the cache has seen the pod leave its controller. Until
	// then it cannot have seen the controller's answer.
	current   bool
	active    int       // all of the controller's pods, old ones too
	unplaced  bool      // one of them has no node yet
	housed    *kube.Pod // the one in the job's Reservation
	likeliest *kube.Pod // of those with a node: one that came back, else the newest
}

// Observe collects from a cache, which may lag, what [Step] needs to know for job.
// Step also consults the state itself, for placement and budgets.
func Observe(state *cluster.State, job *Job) Observation {
	o := Observation{state: state, job: job, claim: job.claim()}
	c := &o.claim
	o.pod = state.Pod(c.pod.scope, c.pod.name)
	if c.reservation != "" {
		o.reservation = state.Reservation(c.reservation)
	}
	if !job.begun() {
		return o
	}
	if c.damaged || !job.admitted() {
		c.complete(o.pod, o.reservation)
	}
	if c.mode == EvictDirectly || job.Status.Phase == Succeeded {
		return o
	}
	if c.countsPods() || c.watched {
		o.controller = state.Workload(c.controller.uid)
	}
	if c.countsNewcomers() {
		o.newcomers = findNewcomers(state, job, *c, o.reservation)
		o.newcomers.current = o.gone() || o.pod.Terminating() || o.released()
	}
	if o.wanted = o.nameReplacement(); o.wanted.name != "" {
		o.found(state.Pod(o.wanted.scope, o.wanted.name))
	}
	return o
}

// Reread returns the observation with its objects read afresh, which is what
// [Result.NeedLive] asks for. get must bypass every cache, and return nil and no
// error for an object that does not exist. It is asked for pods, nodes,
// Reservations, ReplicaSets, ReplicationControllers and StatefulSets. If it fails,
// step with the result all the same: [Step] puts the error on the job, and acts on nothing.
//
// Reread does not touch the cluster's state, so the caller need not hold its lock.
func (o Observation) Reread(get func(kube.Key) (kube.Object, error)) Observation {
	if o.job == nil {
		return o
	}
	r, c, cached := reader{get: get}, &o.claim, o
	o.pod = read[*kube.Pod](&r, kube.KindPod, c.pod.scope, c.pod.name)
	o.reservation = read[*reservation.Reservation](&r, reservation.Kind, "", c.reservation)
	switch {
	case !o.left() && !o.released():
		if o.reservation != nil && !o.job.Status.Phase.Final() {
			o.node = read[*kube.Node](&r, kube.KindNode, "", o.reservation.Status.NodeName)
		}
	case o.job.begun() && c.mode != EvictDirectly && o.job.Status.Phase != Succeeded:
		if (c.countsPods() || c.watched) && o.job.Status.PodRef == nil {
			o.controller = read[*kube.Workload](&r, c.controller.scope, c.pod.scope, c.controller.name)
			if o.controller != nil && o.controller.UID != c.controller.uid {
				o.controller = nil
			}
		}
		o.wanted = o.nameReplacement()
		o.found(read[*kube.Pod](&r, kube.KindPod, o.wanted.scope, o.wanted.name))
	}
	if r.err != nil {
		o = cached
	}
	o.live, o.unread = r.err == nil, r.err
	return o
}

// A reader stops at its first error.
type reader struct {
	get func(kube.Key) (kube.Object, error)
	err error
}

func read[T kube.Object](r *reader, kind, namespace, name string) (object T) {
	if r.err != nil || !isName(name) {
		return object
	}
	key := kube.Key{Kind: kind, Namespace: namespace, Name: name}
	got, err := r.get(key)
	if err != nil {
		r.err = fmt.Errorf("reading %v: %w", key, err)
		return object
	}
	object, ok := got.(T)
	if got != nil && !ok {
		r.err = fmt.Errorf("reading %v: got a %T", key, got)
	}
	return object
}

// gone reports whether the job's pod no longer exists.
func (o *Observation) gone() bool { return !o.claim.pod.is(o.pod) }

// left reports whether the job's pod is gone or certain to go.
func (o *Observation) left() bool {
	if o.gone() || o.pod.Terminating() {
		return true
	}
	// Koordinator does not sign its soft evictions.
	return o.job.condition(ConditionEviction) != nil && o.pod.Annotations[annotationSoftEviction] != "" &&
		(o.pod.Annotations[annotationSoftEvictedBy] == o.job.UID || !o.job.admitted())
}

// abandoned reports whether the controller is not going to replace the pod.
func (o *Observation) abandoned() bool {
	switch c, w := &o.claim, o.controller; {
	case w == nil:
		return c.watched
	case !c.countsPods():
		return w.Terminating() || ordinal(w, c.pod.name) >= int(w.Spec.Ordinals.Start)+w.Replicas()
	default:
		return w.Terminating() || o.caughtUp() && o.wanted.name == ""
	}
}

// released reports whether the job's pod is out of its ReplicaSet by this job's doing.
func (o *Observation) released() bool {
	return (o.claim.mode == SurgeFirst || len(o.job.Finalizers) > 0) && !o.gone() && releasedBy(o.pod, o.job)
}

// countsPods reports whether the controller does nothing but keep up a number of pods.
func (c *claim) countsPods() bool {
	return c.controller.scope == kube.KindReplicaSet || c.controller.scope == kube.KindReplicationController
}

func findNewcomers(state *cluster.State, job *Job, c claim, r *reservation.Reservation) newcomers {
	n := newcomers{active: state.Census(c.controller.uid).Active}
	intent := job.intent()
	for p := range job.baseline().newPods(state, c.controller.uid) {
		if p.UID == c.pod.uid {
			continue
		}
		if p.Spec.NodeName == "" {
			n.unplaced = true
			continue
		}
		if housedIn(r, p) {
			n.housed = p
		}
		// Other controllers start pods of their own accord, and give no count to go by.
		since := p.CreationTimestamp.Compare(intent.LastProbeTime) >= 0
		if !since && !c.countsPods() {
			continue
		}
		// Between pods that may each be the controller's answer, assume the worse.
		if n.likeliest == nil || p.Spec.NodeName == c.node && (since || p.CreationTimestamp == n.likeliest.CreationTimestamp) {
			n.likeliest = p
		}
	}
	return n
}

// nameReplacement picks the pod that stands in for the job's. A StatefulSet
// reuses the name. Other pods are interchangeable, so it is the one that took the
// Reservation or, when the controller has caught up and none did, the likeliest.
func (o *Observation) nameReplacement() ref {
	c, n := &o.claim, &o.newcomers
	if known := o.job.Status.PodRef; known != nil {
		return ref{known.Namespace, known.Name, known.UID}
	}
	if !c.countsNewcomers() {
		return ref{c.pod.scope, c.pod.name, ""}
	}
	if n.housed != nil {
		return ref{n.housed.Namespace, n.housed.Name, n.housed.UID}
	}
	if o.ownerIsReplacement() {
		owner := &o.reservation.Status.CurrentOwners[0]
		return ref{owner.Namespace, owner.Name, owner.UID}
	}
	if o.caughtUp() && n.likeliest != nil {
		return ref{n.likeliest.Namespace, n.likeliest.Name, n.likeliest.UID}
	}
	return ref{}
}

// ownerIsReplacement reports whether a pod has taken a Reservation that only the
// pods of the job's controller could take.
func (o *Observation) ownerIsReplacement() bool {
	r := o.reservation
	return r != nil && len(r.Status.CurrentOwners) > 0 && len(r.Spec.Owners) == 1 &&
		r.Spec.Owners[0].Controller != nil && r.Spec.Owners[0].Controller.UID == o.claim.controller.uid
}

// caughtUp reports whether the controller has made and placed all the pods that it is going to.
func (o *Observation) caughtUp() bool {
	n := &o.newcomers
	return n.current && !n.unplaced && (o.controller == nil || n.active >= o.controller.Replicas())
}

func (o *Observation) found(p *kube.Pod) {
	o.replacement = nil
	if o.wanted.is(p) && !o.claim.pod.is(p) {
		o.replacement = p
	}
}
