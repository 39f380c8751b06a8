package migrationtest

import (
	"cmp"
	"fmt"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// Job draws a new, valid job for one of the pods, or without any for a drawn one.
// It may have any mode, a short ttl or none, a template, a target node or the
// annotation that waives protections; be paused; or name a pod that is gone. It
// shrinks to a job with nothing but a pod's name and a ttl of 5 minutes.
func Job(pods ...*kube.Pod) *rapid.Generator[*migration.Job] {
	return rapid.Custom(func(t *rapid.T) *migration.Job {
		pod := drawFrom(t, pods)
		return drawOrder(t).job(pod, pick(t, "number", 1, 2, 3))
	})
}

// An order is the choices from which a job is built.
type order struct {
	spec        migration.Spec // but for the pod and the template
	annotations map[string]string
	ref         string
	template    string
}

func drawOrder(t *rapid.T) order {
	o := order{
		spec: migration.Spec{
			Mode:          pick(t, "mode", "", migration.SurgeFirst, migration.EvictDirectly, migration.ReservationFirst),
			TTL:           pick[kube.Duration](t, "ttl", "5m", "15m", "", "40s"),
			Paused:        chance(t, "paused", rarely),
			DeleteOptions: unusual(t, "deleteOptions", sometimes, &kube.DeleteOptions{GracePeriodSeconds: new(int64(1))}),
		},
		ref: cmp.Or(unusual(t, "wrong pod", rarely, "old uid", "absent"), pick(t, "podRef", "name", "uid")),
		template: unusual(t, "template", sometimes,
			`{"metadata": {"name": "room-of-job-%d"}}`,
			`{"metadata": {"labels": {"job": "%d"}}, "spec": {"template": {"spec": {"priority": 1000, "runtimeClassName": "kata"}}}}`,
			`{"metadata": {"labels": {"job": "%d"}}, "spec": {"ttl": "20s", "allocatePolicy": "Restricted"}}`),
	}
	if chance(t, "waiver", often) {
		set(&o.annotations, annotationEvict, "true")
	}
	if node := unusual(t, "target", sometimes, nodeNames...); node != "" {
		set(&o.annotations, migration.AnnotationTargetNode, node)
	}
	return o
}

func jobName(number int) string { return fmt.Sprintf("job-%d", number) }

func (o order) job(pod *kube.Pod, number int) *migration.Job {
	job := &migration.Job{
		TypeMeta:   kube.TypeMeta{APIVersion: migration.APIVersion, Kind: migration.Kind},
		ObjectMeta: meta(migration.Kind, "", jobName(number), 0),
		Spec:       o.spec,
	}
	job.Annotations, job.Spec.PodRef = o.annotations, kube.ObjectReference{Namespace: pod.Namespace, Name: pod.Name}
	switch o.ref {
	case "uid":
		job.Spec.PodRef.UID = pod.UID
	case "old uid":
		job.Spec.PodRef.UID = meta(kube.KindPod, pod.Namespace, "earlier "+pod.Name, 0).UID
	case "absent":
		job.Spec.PodRef.Name = "absent"
	}
	if o.template != "" {
		job.Spec.ReservationOptions.Template, _ = reservation.ParseTemplate(fmt.Appendf(nil, o.template, number)) // Validate would tell
	}
	return job
}

// Config draws a valid configuration, with limits tight enough to matter in a small
// cluster, any way of evicting, and some protections off. It shrinks to the defaults.
func Config() *rapid.Generator[*migration.Config] {
	return rapid.Custom(func(t *rapid.T) *migration.Config {
		share := func(label string) *kube.IntOrPercent {
			return unusual(t, label, often, new(kube.Int(1)), new(kube.Percent(50)), new(kube.Int(3)))
		}
		return &migration.Config{
			Policy: evict.Policy{
				SkipCheckExpectedReplicas: chance(t, "single replicas", evenly),
				EvictLocalStoragePods:     chance(t, "local storage", evenly),
				EvictAllBarePods:          chance(t, "bare pods", often),
				NodeFit:                   chance(t, "nodeFit", sometimes),
				MaxMigratingGlobally:      unusual[int32](t, "global limit", often, 1, 2),
				MaxMigratingPerNamespace:  unusual[int32](t, "namespace limit", sometimes, 1, 2),
				MaxMigratingPerNode:       unusual(t, "node limit", often, new(int32(1)), new(int32(0))),
				MaxMigratingPerWorkload:   share("workload limit"),
				MaxUnavailablePerWorkload: share("unavailable limit"),
				ObjectLimiters: unusual(t, "rate limits", evenly,
					evict.ObjectLimiters{Workload: &evict.RateLimit{Duration: "0s"}},
					evict.ObjectLimiters{Workload: &evict.RateLimit{Duration: "30s", MaxMigrating: new(kube.Int(2)), Burst: 2}},
					evict.ObjectLimiters{Namespace: &evict.RateLimit{Duration: "1m", MaxMigrating: new(kube.Int(1))}}),
			},
			DefaultJobMode: unusual(t, "default mode", sometimes, migration.EvictDirectly, migration.SurgeFirst),
			EvictionPolicy: unusual(t, "method", sometimes, migration.Delete, migration.SoftEviction),
			SchedulerNames: unusual(t, "no Reservations", rarely, []string{}),
			DryRun:         chance(t, "dry run", 2*rarely),
		}
	})
}
