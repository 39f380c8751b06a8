// Package controller runs podmove on a controller-runtime manager. It does the
// I/O and keeps the pace. Every decision about a migration is the library's.
//
// Informers feed a mirror of the cluster. Each change to the mirror wakes the
// arbiter, which admits jobs one round at a time, and the reconciler, which steps them.
package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/reservation"
)

// Name is the name of the controller, of its Lease and of the source of its Events.
const Name = "podmove"

var (
	jobKind         = schema.FromAPIVersionAndKind(migration.APIVersion, migration.Kind)
	reservationKind = schema.FromAPIVersionAndKind(reservation.APIVersion, reservation.Kind)
)

// Add sets the controller up on a manager whose cache was made with
// [CacheOptions]. It lists and watches nothing until the manager is elected.
func Add(mgr manager.Manager, cfg migration.Config) error {
	kinds, err := servedKinds(mgr.GetRESTMapper())
	if err != nil {
		return err
	}
	if len(kinds) == 1 {
		mgr.GetLogger().Info("the cluster has no Reservation CRD, so ReservationFirst will be refused")
		cfg.SchedulerNames = []string{}
	}
	api, err := newAPI(mgr)
	if err != nil {
		return err
	}
	m := newMirror(api.warn)
	if err := register(m); err != nil {
		return err
	}
	r := newReconciler(&cfg, m, api)
	c, err := runtimecontroller.New(Name, mgr, runtimecontroller.Options{
		Reconciler:              r,
		MaxConcurrentReconciles: cfg.Pace().Workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](minRetry, maxRetry),
		UsePriorityQueue:        new(false),
	})
	if err != nil {
		return err
	}

	// The source only hands over the queue, which the loop below fills.
	queues := make(chan workqueue.TypedRateLimitingInterface[reconcile.Request], 1)
	handOver := source.Func(func(_ context.Context, q workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queues <- q
		return nil
	})
	var listing atomic.Bool
	run := manager.RunnableFunc(func(ctx context.Context) error {
		listing.Store(true)
		if err := feed(ctx, mgr.GetCache(), m, kinds); err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		listing.Store(false)
		select {
		case q := <-queues:
			go r.wakeJobs(ctx, q)
			newArbiter(&cfg, m, api).run(ctx)
		case <-ctx.Done():
		}
		return nil
	})
	ready := func(*http.Request) error {
		if listing.Load() {
			return errors.New("still listing the cluster")
		}
		return nil
	}
	return errors.Join(c.Watch(handOver), mgr.Add(run), mgr.AddReadyzCheck("mirror", ready))
}

// servedKinds is the job's kind and, if the cluster has it, the Reservation's.
func servedKinds(mapper meta.RESTMapper) ([]schema.GroupVersionKind, error) {
	if _, err := mapper.RESTMapping(jobKind.GroupKind(), jobKind.Version); meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster has no %s CRD: apply deploy/crd.yaml, or install Koordinator", jobKind.Kind)
	} else if err != nil {
		return nil, err
	}
	_, err := mapper.RESTMapping(reservationKind.GroupKind(), reservationKind.Version)
	if meta.IsNoMatchError(err) {
		return []schema.GroupVersionKind{jobKind}, nil
	}
	return []schema.GroupVersionKind{jobKind, reservationKind}, err
}
