package sim

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/podmove/podmove/internal/apidefaults"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// The HTTP statuses, which are not worth linking net/http for.
const (
	statusCreated              = 201
	statusBadRequest           = 400
	statusNotFound             = 404
	statusConflict             = 409
	statusUnsupportedMediaType = 415
	statusUnprocessableEntity  = 422
	statusTooManyRequests      = 429
	statusInternalServerError  = 500
)

// A StatusError is the API server's refusal of a request.
type StatusError struct {
	// Code is the HTTP status, or 0 when the reply was lost.
	Code    int
	Message string
}

func (e *StatusError) Error() string { return e.Message }

func refuse(code int, format string, args ...any) error {
	return &StatusError{code, fmt.Sprintf(format, args...)}
}

func notFound(key kube.Key) error { return refuse(statusNotFound, "%v not found", key) }

// resources maps the plurals that a controller may write to onto their kinds.
var resources = map[string]string{
	"pods": kube.KindPod, "nodes": kube.KindNode, "deployments": kube.KindDeployment, "replicasets": kube.KindReplicaSet,
	"statefulsets": kube.KindStatefulSet, "reservations": reservation.Kind, "podmigrationjobs": migration.Kind,
}

// route reads a request's path. The kind is empty for a path that is not served.
func route(path string) (key kube.Key, subresource string) {
	next := func() string {
		var segment string
		segment, path, _ = strings.Cut(path, "/")
		if plain, err := url.PathUnescape(segment); err == nil {
			return plain
		}
		return segment
	}
	next()
	if root := next(); root == "apis" {
		next() // group
	} else if root != "api" {
		return key, ""
	}
	next() // version
	plural := next()
	if plural == "namespaces" {
		key.Namespace = next()
		plural = next()
	}
	key.Kind, key.Name = resources[plural], next()
	return key, path
}

// serve carries out one request of the controller, and returns the key of its object.
func (w *World) serve(r *write) (kube.Key, error) {
	if r.key.Kind != "" && r.Method == "POST" && r.key.Name == "" {
		return w.post(r)
	}
	return r.key, w.update(r)
}

func (w *World) update(r *write) error {
	switch {
	case r.key.Kind == "":
	case r.Method == "PATCH" && r.ContentType != "application/merge-patch+json":
		return refuse(statusUnsupportedMediaType, "the simulator takes only merge patches, not %q", r.ContentType)
	case r.Method == "PATCH" && r.subresource == "":
		return w.patch(r.key, allButStatus, r.Body)
	case r.Method == "PATCH" && r.subresource == "status":
		return w.patch(r.key, statusOnly, r.Body)
	case r.Method == "POST" && r.key.Kind == kube.KindPod && r.subresource == "eviction":
		return w.evict(r.key, r.Body)
	case r.Method == "DELETE" && r.subresource == "":
		var options kube.DeleteOptions
		if len(r.Body) > 0 {
			if err := decode(&options, r.Body); err != nil {
				return refuse(statusBadRequest, "delete %v: %v", r.key, err)
			}
		}
		return w.delete(r.key, &options)
	}
	return refuse(statusNotFound, "the simulator does not serve %s %s", r.Method, r.Path)
}

func (w *World) post(r *write) (kube.Key, error) {
	o := migration.NewObject("", r.key.Kind)
	if err := decode(o, r.Body); err != nil {
		return r.key, refuse(statusBadRequest, "create %s: %v", r.key.Kind, err)
	}
	if r.key.Namespace != "" {
		o.Meta().Namespace = r.key.Namespace
	}
	if status := statusOf(o); status.IsValid() {
		status.SetZero()
	}
	if made, ok := o.(*reservation.Reservation); ok && len(made.Spec.Owners) == 0 {
		return r.key, refuse(statusUnprocessableEntity, "%v is invalid: spec.owners: Required value", o.Key())
	}
	created, err := w.create(o)
	if err != nil {
		return r.key, err
	}
	return created.Key(), nil
}

// create stores o, which must be fresh memory.
func (w *World) create(o kube.Object) (kube.Object, error) {
	meta := o.Meta()
	if meta.Name == "" && meta.GenerateName == "" {
		return nil, refuse(statusUnprocessableEntity, "a %s is invalid: metadata.name: Required value", o.Key().Kind)
	}
	meta.CreationTimestamp, meta.DeletionTimestamp, meta.DeletionGracePeriodSeconds = w.stamp(), kube.Time{}, nil
	if meta.Name == "" {
		meta.Name = w.generateName(o)
	}
	apidefaults.One(o, w.Now())
	if w.objects.has(o.Key()) {
		return nil, refuse(statusConflict, "%v already exists", o.Key())
	}
	if rs, ok := o.(*kube.Workload); ok && (adopts(rs.Kind) || rs.Kind == kube.KindDeployment) && !selectsTemplate(rs) {
		return nil, refuse(statusUnprocessableEntity, "%v is invalid: spec.selector does not match the template's labels", o.Key())
	}
	w.christen(o)
	if budget, ok := o.(*kube.PodDisruptionBudget); ok {
		o = migration.CountBudget(w.cluster, budget, w.Now())
	}
	w.write(nil, o)
	return o, nil
}

func (w *World) delete(key kube.Key, options *kube.DeleteOptions) error {
	o := w.Get(key)
	if o == nil {
		return notFound(key)
	}
	if err := meets(o, options.Preconditions); err != nil || len(options.DryRun) > 0 {
		return err
	}
	w.terminate(o, options.GracePeriodSeconds)
	return nil
}

func meets(o kube.Object, want *kube.Preconditions) error {
	const format = "Operation cannot be fulfilled on %v: the %s in the precondition (%s) does not match the one in record (%s)"
	switch meta := o.Meta(); {
	case want == nil:
	case want.UID != "" && want.UID != meta.UID:
		return refuse(statusConflict, format, o.Key(), "UID", want.UID, meta.UID)
	case want.ResourceVersion != "" && want.ResourceVersion != meta.ResourceVersion:
		return refuse(statusConflict, format, o.Key(), "ResourceVersion", want.ResourceVersion, meta.ResourceVersion)
	}
	return nil
}

// terminate marks an object as deleted, and removes it unless something holds it.
// A pod is always marked first, as the API server does it.
func (w *World) terminate(o kube.Object, grace *int64) {
	pod, isPod := o.(*kube.Pod)
	held := len(o.Meta().Finalizers) > 0
	if !o.Meta().Terminating() && (isPod || held) {
		next := shallow(o)
		var seconds int64
		if isPod && pod.Spec.NodeName != "" && !pod.Finished() {
			seconds = max(0, *cmp.Or(grace, new(int64(pod.GracePeriod()/time.Second))))
		}
		next.Meta().DeletionGracePeriodSeconds = &seconds
		next.Meta().DeletionTimestamp = kube.At(time.Unix(w.clock+min(seconds, 1<<32), 0))
		w.write(o, next)
		o = next
	}
	if !held && !runs(o) {
		w.write(o, nil)
	}
}

// runs reports whether o is a deleted pod that its kubelet has yet to stop.
func runs(o kube.Object) bool {
	pod, ok := o.(*kube.Pod)
	if !ok || pod.Spec.NodeName == "" {
		return false
	}
	return pod.DeletionGracePeriodSeconds == nil || *pod.DeletionGracePeriodSeconds > 0
}
