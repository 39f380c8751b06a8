package reservation

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
)

// A Demand is a pod's side of matching: which Reservations it may and must use.
// The zero Demand matches none.
type Demand struct {
	pod     *kube.Pod
	ignores bool
	wish    *wish
	exact   []string
	// requests are the pod's, and are set only with exact.
	requests kube.ResourceList
}

// wish is the content of AnnotationAffinity.
type wish struct {
	Name     string            `json:"name"`
	Selector map[string]string `json:"reservationSelector"`
	Required *struct {
		Terms []kube.NodeSelectorTerm `json:"reservationSelectorTerms"`
	} `json:"requiredDuringSchedulingIgnoredDuringExecution"`
	Tolerations []kube.Toleration `json:"tolerations"`

	matcher affinity.Matcher
}

// DemandOf reads a pod's labels and annotations. It does not allocate for a pod
// that has none about Reservations. An error means that the scheduler will not
// schedule the pod at all.
func DemandOf(pod *kube.Pod) (Demand, error) {
	d := Demand{pod: pod, ignores: pod.Labels[LabelIgnored] == "true"}
	if text, ok := pod.Annotations[AnnotationAffinity]; ok {
		d.wish = new(wish)
		if err := d.wish.parse(text); err != nil {
			return Demand{}, fmt.Errorf("%v: %w", pod.Key(), annotationError(AnnotationAffinity, err))
		}
	}
	if text := pod.Annotations[annotationExactMatch]; text != "" {
		var exact struct{ ResourceNames []string }
		if err := json.Unmarshal([]byte(text), &exact); err != nil {
			return Demand{}, fmt.Errorf("%v: %w", pod.Key(), annotationError(annotationExactMatch, err))
		}
		d.exact, d.requests = exact.ResourceNames, pod.Requests()
	}
	return d, nil
}

func annotationError(key string, err error) error {
	return fmt.Errorf("metadata.annotations[%s]: %w", key, err)
}

func (w *wish) parse(text string) (err error) {
	if text != "" {
		err = json.Unmarshal([]byte(text), w)
	}
	if err == nil && w.Required != nil {
		w.matcher, err = affinity.Compile(&kube.NodeSelector{Terms: w.Required.Terms})
	}
	w.matcher = w.matcher.WithLabels(w.Selector)
	return err
}

// contradicts reports whether a Reservation's own labels, which override those of
// its node, rule out the reservationSelector.
func (w *wish) contradicts(labels map[string]string) bool {
	for key, want := range w.Selector {
		if value, ok := labels[key]; ok && value != want {
			return true
		}
	}
	return false
}

// Required reports whether the pod may run only in a Reservation.
func (d *Demand) Required() bool { return d.wish != nil }

// Ignores reports whether all reserved room is open to the pod. Such a pod
// matches no Reservation and uses none up.
func (d *Demand) Ignores() bool { return d.ignores }

// Matches reports whether the pod may take r, which is on the given node. It
// leaves out whether r is [Reservation.Matchable] and has room enough.
//
// A terminating Reservation matches no pod. Koordinator's scheduler lets a pod
// match one by name or toleration, and then fails to bind it.
func (d *Demand) Matches(r *Reservation, node *kube.Node) bool {
	if !r.Owns(d.pod) || r.Terminating() || d.objection(r) != "" {
		return false
	}
	w := d.wish
	if w == nil || w.Name != "" || w.Required == nil && len(w.Selector) == 0 {
		return true
	}
	labels := r.Labels
	if node != nil {
		labels = overlay(node.Labels, r.Labels)
	}
	return w.matcher.MatchesLabels(r.Name, labels)
}

// objection says what, apart from owners and the labels of its node, keeps the pod from r.
func (d *Demand) objection(r *Reservation) string {
	w := d.wish
	switch {
	case d.ignores:
		return "the pod has the label " + LabelIgnored
	case w != nil && w.Name != "":
		if w.Name != r.Name {
			return "the pod's annotation " + AnnotationAffinity + " names another"
		}
	case r.Spec.Unschedulable && (w == nil || !affinity.ToleratesCordon(w.Tolerations)):
		return "it has spec.unschedulable set"
	case w != nil && affinity.Untolerated(w.Tolerations, r.Spec.Taints) != nil:
		return "the pod's annotation " + AnnotationAffinity + " does not tolerate its taints"
	case w != nil && w.contradicts(r.Labels):
		return "the pod's annotation " + AnnotationAffinity + " selects other labels"
	}
	for _, name := range d.exact {
		want, wanted := d.requests[name]
		have, held := r.Allocatable()[name]
		if !wanted && !held { // the scheduler reads no further
			break
		}
		if wanted != held || want.Cmp(have) != 0 {
			return "the pod's annotation " + annotationExactMatch + " asks for another size"
		}
	}
	return ""
}

// overlay returns a new map with the entries of both; those of top win.
func overlay[M ~map[string]V, V any](bottom, top M) M {
	both := make(M, len(bottom)+len(top))
	maps.Copy(both, bottom)
	maps.Copy(both, top)
	return both
}
