package migrationtest

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
	"github.com/podmove/podmove/reservation"
)

// Describe sums up a scenario for people, in a line for each object. The wording
// may change; to keep a scenario, encode its objects as JSON.
func Describe(s sim.Scenario) string {
	var b strings.Builder
	for _, o := range s.Objects {
		if o == nil || reflect.ValueOf(o).IsNil() {
			b.WriteString("nil\n")
			continue
		}
		var l line
		l.object(o)
		l.flag(o.Meta().Terminating(), "terminating")
		l.json("annotations", o.Meta().Annotations)
		fmt.Fprintf(&b, "%v: %s\n", o.Key(), strings.Join(l, ", "))
	}
	l := line{"faults " + s.Faults.String()}
	l.flag(s.Faults != 0, fmt.Sprint("seed ", s.Seed))
	l.flag(s.StartDelay != 0, fmt.Sprint("pods start in ", s.StartDelay))
	l.flag(s.StopDelay != 0, fmt.Sprint("pods stop in ", s.StopDelay))
	l.json("config", s.Config)
	return b.String() + strings.Join(l, ", ")
}

// A line is what is worth saying of one object.
type line []string

func (l *line) flag(on bool, text string) {
	if on {
		*l = append(*l, text)
	}
}

// json adds a value unless it is empty. Quotes and Kubernetes' longest name are left out.
func (l *line) json(name string, value any) {
	text := string(bytes.ReplaceAll(encode(value), []byte(`"`), nil))
	text = strings.ReplaceAll(text, "DuringSchedulingIgnoredDuringExecution", "")
	l.flag(text != "null" && text != "{}" && text != "", strings.TrimSpace(name+" "+text))
}

func (l *line) object(o kube.Object) {
	switch o := o.(type) {
	case *kube.Node:
		l.json("", o.Status.Allocatable)
		labels := clone(o.Labels)
		delete(labels, labelHost)
		l.json("labels", labels)
		l.json("taints", o.Spec.Taints)
		l.flag(o.Spec.Unschedulable, "cordoned")
	case *kube.Workload:
		l.json("replicas", o.Replicas())
		if o.Controller() == nil {
			l.podSpec(o.Spec.Template.Spec)
		}
	case *kube.Pod:
		l.flag(true, "on "+cmp.Or(o.Spec.NodeName, "no node"))
		l.flag(o.Spec.NodeName != "" && !o.Ready(), "not Ready")
		if o.Controller() == nil {
			l.flag(true, "no controller")
			l.podSpec(o.Spec)
		}
	case *kube.PodDisruptionBudget:
		l.json("", o.Spec)
	case *kube.PersistentVolumeClaim:
		l.json("volume", o.Spec.VolumeName)
	case *kube.PersistentVolume:
		l.json("", o.Spec)
	case *reservation.Reservation:
		l.flag(true, string(cmp.Or(o.Status.Phase, reservation.Pending))+" on "+cmp.Or(o.Status.NodeName, "no node"))
		l.json("free", o.Free())
		spec := o.Spec
		spec.Template = nil
		l.json("", spec)
	case *migration.Job:
		l.json("", o.Spec)
		l.json("phase", o.Status.Phase)
	}
}

func (l *line) podSpec(spec kube.PodSpec) {
	pod := (&kube.Pod{Spec: spec}).Defaulted()
	l.json("requests", pod.Requests())
	for _, c := range spec.Containers {
		l.json("ports", c.Ports)
	}
	spec.Containers, spec.InitContainers, spec.NodeName = nil, nil, ""
	if spec.Priority != nil && *spec.Priority == 0 {
		spec.Priority = nil
	}
	l.json("", spec)
}
