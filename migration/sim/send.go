package sim

import (
	"cmp"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// Send serves one write of a controller that runs as a loop of its own, and
// returns a [*StatusError] if the API server refuses it. Give the scenario an Admit
// and a Reconcile that plan nothing, and call [World.RunFor] between the loop's turns.
//
// The write is judged as decided just now, for the job that its object belongs to.
// What a controller breaks by doing nothing is then judged only by [World.Check].
func (w *World) Send(request migration.Request) error {
	w.external = true
	w.writes++
	w.agenda.excuse()
	_, err := w.land(&w.address([]migration.Request{request}, w.concerned(request))[0])
	return err
}

// concerned is the job on whose behalf a request is most likely sent, or nil.
func (w *World) concerned(request migration.Request) (best *migration.Job) {
	key, _ := route(request.Path)
	var made struct {
		Metadata kube.ObjectMeta `json:"metadata"`
	}
	if key.Kind == migration.Kind {
		return w.Job(key.Name)
	} else if request.Method == "POST" && key.Name == "" && decode(&made, request.Body) == nil {
		key.Name = made.Metadata.Name
	}
	standing := func(job *migration.Job) (n int) {
		if w.history.jobs.get(job.UID).startedAt != 0 {
			n += 2
		}
		if !job.Status.Phase.Final() {
			n++
		}
		return n
	}
	for _, job := range w.jobs {
		mine := key == podKey(job) || key.Kind == reservation.Kind && (key.Name == reservationName(job) || hasOwner(&made.Metadata, job.UID))
		if mine && (best == nil || cmp.Or(standing(job)-standing(best), cmp.Compare(best.Name, job.Name)) > 0) {
			best = job
		}
	}
	return best
}
