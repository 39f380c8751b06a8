package migrationtest

import (
	"time"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// Reservation draws a Reservation as a user might write it for one of the pods, or
// without any for a drawn one. It may be in any phase, terminating, unschedulable,
// about to expire at [Now], shared, too small, or for other pods. It shrinks to one
// that is usable and holds the pod's replacement.
func Reservation(pods ...*kube.Pod) *rapid.Generator[*reservation.Reservation] {
	return rapid.Custom(func(t *rapid.T) *reservation.Reservation {
		pod, room := drawFrom(t, pods), drawRoom(t)
		r := room.pending(pod, pick(t, "name", "room", "spare"))
		return room.place(r, pod, pick(t, "node", nodeNames[1], nodeNames[2], nodeNames[0]))
	})
}

func drawFrom(t *rapid.T, pods []*kube.Pod) *kube.Pod {
	if len(pods) == 0 {
		return Pod().Draw(t, "pod")
	}
	return pick(t, "pod", pods...)
}

// A room is the choices from which a Reservation is built.
type room struct {
	spec  reservation.Spec // but for template and owners
	owner string
	flaw  string
}

const roomAge = time.Minute

func drawRoom(t *rapid.T) room {
	return room{
		spec: reservation.Spec{
			TTL:            pick(t, "ttl", "24h", "0s", "24h", kube.DurationOf(roomAge+3*time.Second)),
			AllocateOnce:   new(!chance(t, "shared", often)),
			AllocatePolicy: unusual(t, "policy", often, reservation.Restricted, reservation.Aligned),
		},
		owner: unusual(t, "owner", often, "controller", "stranger"),
		flaw:  unusual(t, "flaw", evenly, "terminating", "pending", "small", "unschedulable", "expired", "taken"),
	}
}

// pending builds the Reservation as it is before the scheduler has seen it.
func (o room) pending(pod *kube.Pod, name string) *reservation.Reservation {
	r := &reservation.Reservation{
		TypeMeta:   kube.TypeMeta{APIVersion: reservation.APIVersion, Kind: reservation.Kind},
		ObjectMeta: meta(reservation.Kind, "", name, roomAge),
		Spec:       o.spec,
		Status:     reservation.Status{Phase: reservation.Pending},
	}
	size := kube.ResourceRequirements{Requests: pod.Requests()}
	if o.flaw == "small" {
		size = requesting("50m")
	}
	r.Spec.Template = &kube.PodTemplateSpec{ObjectMeta: kube.ObjectMeta{Namespace: pod.Namespace}, Spec: kube.PodSpec{
		SchedulerName: "koord-scheduler", Containers: []kube.Container{{Name: "main", Resources: size}},
	}}
	owner := reservation.Owner{LabelSelector: &kube.LabelSelector{MatchLabels: clone(pod.Labels)}}
	if c := pod.Controller(); c != nil && o.owner == "controller" {
		owner = reservation.Owner{Controller: &reservation.Controller{APIVersion: c.APIVersion, Kind: c.Kind, Name: c.Name, UID: c.UID}}
	} else if o.owner == "stranger" {
		owner.LabelSelector.MatchLabels = map[string]string{labelApp: "stranger"}
	}
	r.Spec.Owners, r.Spec.Unschedulable = []reservation.Owner{owner}, o.flaw == "unschedulable"
	return r
}

// place takes a pending Reservation through its life so far. With no node, it stays pending.
func (o room) place(r *reservation.Reservation, pod *kube.Pod, node string) *reservation.Reservation {
	if o.flaw == "pending" || node == "" {
		return r
	}
	then := Now().Add(-roomAge)
	r = reservation.Bind(r, node, then)
	switch o.flaw {
	case "terminating":
		r.DeletionTimestamp, r.Finalizers = kube.At(then), []string{"example.com/hold"}
	case "expired":
		return reservation.Expire(r, then)
	case "taken":
		taker := pod.Successor()
		taker.Name, taker.UID = "taker", meta(kube.KindPod, pod.Namespace, "taker", 0).UID
		if taken, err := reservation.Allocate(r, taker, then); err == nil {
			return taken
		}
	}
	return r
}
