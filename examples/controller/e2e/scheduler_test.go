package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// A standIn does koord-scheduler's work with the library: it places Reservations,
// and binds the pods that name that scheduler, into a Reservation where they own one.
type standIn struct {
	*plane
	state   *cluster.State // the mirror's objects, and what this scheduler has done since
	pending map[kube.Key]kube.Object
}

func (p *plane) scheduler(ctx context.Context, t *testing.T) {
	s := standIn{plane: p, state: cluster.New(), pending: map[kube.Key]kube.Object{}}
	var (
		mu   sync.Mutex
		news [][2]kube.Object
		wake = make(chan struct{}, 1)
	)
	p.watch(func(old, next kube.Object) {
		mu.Lock()
		defer mu.Unlock()
		news = append(news, [2]kube.Object{old, next})
		select {
		case wake <- struct{}{}:
		default:
		}
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		}
		mu.Lock()
		changes := news
		news = nil
		mu.Unlock()
		for _, change := range changes {
			s.learn(change[0], change[1])
		}
		for _, object := range slices.Collect(maps.Values(s.pending)) {
			err := s.place(ctx, object)
			if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
				t.Errorf("scheduling %v: %v", object.Key(), err)
			}
		}
	}
}

func (s *standIn) learn(old, next kube.Object) {
	key := cmp.Or(next, old).Key()
	if known := s.state.Get(key); known != nil && next != nil {
		// The watch lags behind this scheduler's own writes.
		if order, _ := resourceversion.CompareResourceVersion(next.Meta().ResourceVersion, known.Meta().ResourceVersion); order < 0 {
			return
		}
	}
	delete(s.pending, key)
	if next == nil {
		s.state.Delete(old)
		return
	}
	s.state.Set(next)
	switch o := next.(type) {
	case *kube.Pod:
		if o.Spec.NodeName == "" && o.Scheduler() == koord && !o.Terminating() {
			s.pending[key] = o
		}
	case *reservation.Reservation:
		if o.Status.NodeName == "" && !o.Status.Phase.Final() && !o.Terminating() {
			s.pending[key] = o
		}
	}
}

func (s *standIn) place(ctx context.Context, object kube.Object) error {
	if r, ok := object.(*reservation.Reservation); ok {
		fit := s.state.FitReservation(r)
		if node := fit.Best(); node != nil {
			return s.update(ctx, r, reservation.Bind(r, node.Name, time.Now()))
		}
		return s.update(ctx, r, reservation.MarkUnschedulable(r, fit.Summary(), time.Now()))
	}
	pod := object.(*kube.Pod)
	fit := s.state.Fit(pod)
	node := fit.Best()
	if node == nil || !fit.On(node.Name).Fits() { // an unknown verdict means that a claim has yet to be seen
		return nil
	}
	room := fit.Nominate(node.Name)
	bound := reservation.Assign(pod, room)
	bound.Spec.NodeName = node.Name
	annotations, _ := json.Marshal(bound.Annotations) // the server copies them to the pod
	if _, err := s.send(ctx, post(migration.GetRequest(pod.Key()).Path+"/binding", fmt.Appendf(nil,
		`{"apiVersion":"v1","kind":"Binding","metadata":{"name":%q,"uid":%q,"annotations":%s},"target":{"kind":"Node","name":%q}}`,
		pod.Name, pod.UID, annotations, node.Name))); err != nil {
		return err
	}
	if s.learn(pod, bound); room == nil {
		return nil
	}
	taken, err := reservation.Allocate(room, bound, time.Now())
	if err != nil {
		return err
	}
	return s.update(ctx, room, taken)
}

// update writes a Reservation's new status.
func (s *standIn) update(ctx context.Context, r, next *reservation.Reservation) error {
	if next == r {
		return nil
	}
	status, _ := json.Marshal(next.Status)
	body, err := s.send(ctx, mergePatch(r.Key(), "/status", `{"status":%s}`, status))
	if err != nil {
		return err
	}
	stored, err := migration.Decode(body)
	if err == nil {
		s.learn(r, stored)
	}
	return err
}
