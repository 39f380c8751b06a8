package sim

import (
	"fmt"
	"net/url"
	"strings"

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
