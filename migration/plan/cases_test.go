package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/plan"
	"github.com/podmove/podmove/reservation"
)

const (
	deployment  = kube.KindDeployment
	statefulSet = kube.KindStatefulSet
)

// outline has a line for each pod: its move, its blocker's code, or why it stays.
func outline(p *plan.Plan) (lines []string) {
	for _, m := range p.Moves {
		line := fmt.Sprintf("wave %d: %s to %s by %s", m.Wave, m.Pod.Name, m.To, m.Mode)
		if m.Forecast {
			line += ", forecast"
		}
		lines = append(lines, line)
	}
	for _, b := range p.Blocked {
		lines = append(lines, fmt.Sprintf("%s blocked: %s", b.Pod.Name, b.Code))
	}
	for _, s := range p.Staying {
		lines = append(lines, fmt.Sprintf("%s stays: %s", s.Pod.Name, s.Reason))
	}
	for _, pod := range p.Leaving {
		lines = append(lines, pod.Name+" is leaving")
	}
	return lines
}

func lenient() *migration.Config {
	return &migration.Config{Policy: evict.Policy{SkipCheckExpectedReplicas: true, EvictAllBarePods: true}}
}

// Each case drains node a1 of a cluster that has a node of 4 CPUs in each of three zones.
func TestCases(t *testing.T) {
	for _, c := range []struct {
		name  string
		build func(*site)
		cfg   *migration.Config
		opts  plan.Options
		want  []string
		says  string // in the first blocker's message
	}{{
		name:  "one replica under minAvailable 1 is surged",
		build: func(s *site) { s.app(deployment, "web", 100, inZone("b")).on("a1").budget(1) },
		want:  []string{"wave 1: web-0 to b1 by SurgeFirst"},
	}, {
		name:  "one replica under minAvailable 1 that cannot be surged is blocked by its budget",
		build: func(s *site) { s.app(statefulSet, "db", 100).on("a1").budget(1) },
		cfg:   lenient(),
		want:  []string{"db-0 blocked: DisruptionBudget"},
	}, {
		name: "a nearly empty node lists each remaining pod with its blocker",
		build: func(s *site) {
			s.app(bare, "debug", 100).on("a1")
			s.app(deployment, "train", 100, annotated("karpenter.sh/do-not-disrupt", "true")).on("a1")
			s.app(deployment, "pinned", 100, inZone("a")).on("a1")
			s.app(statefulSet, "solo", 100).on("a1")
			s.app(kube.KindDaemonSet, "logs", 100, toleratesAll).on("a1", "b1", "c1")
			s.app(bare, "etcd", 100, annotated("kubernetes.io/config.mirror", "x")).on("a1")
			s.app(bare, "report", 100).on("a1").pods[0].Status = kube.PodStatus{Phase: kube.PodSucceeded}
			s.app(bare, "gone", 100).on("a1").pods[0].DeletionTimestamp = kube.At(now.Add(time.Second))
		},
		want: []string{
			"debug-0 blocked: BarePods", "pinned-0 blocked: NoNodeFits", "solo-0 blocked: ExpectedReplicas", "train-0 blocked: DoNotDisrupt",
			"etcd-0 stays: Mirror", "logs-0 stays: DaemonSet", "report-0 stays: Finished", "gone-0 is leaving",
		},
	}, {
		name: "a DaemonSet's pod stays even if it may be evicted",
		build: func(s *site) {
			s.app(kube.KindDaemonSet, "logs", 100, annotated("descheduler.alpha.kubernetes.io/evict", "true")).on("a1", "b1")
		},
		want: []string{"logs-0 stays: DaemonSet"},
	}, {
		name: "free room is counted once",
		build: func(s *site) {
			s.app(deployment, "big", 2000, inZone("b")).on("a1", "a1", "b1")
		},
		want: []string{"wave 1: big-0 to b1 by SurgeFirst", "big-1 blocked: NoNodeFits"},
		says: "1 too little cpu",
	}, {
		name: "a host port is given once",
		build: func(s *site) {
			s.app(deployment, "edge", 100, port(80), inZone("b")).on("a1")
			s.app(deployment, "proxy", 100, port(80), inZone("b")).on("a1")
		},
		want: []string{"wave 1: edge-0 to b1 by SurgeFirst", "proxy-0 blocked: NoNodeFits"},
		says: "add a node on which the host port is free",
	}, {
		name: "a pod that bars its own Reservation from its zone is evicted directly",
		build: func(s *site) {
			s.node("a2", "a", 4000)
			s.app(statefulSet, "zk", 100, avoids("zk", zone)).on("a1", "b1", "c1")
		},
		want: []string{"wave 1: zk-0 to a2 by EvictDirectly, forecast"},
	}, {
		name: "a ReplicaSet's replacement meets the pod that is still shutting down",
		build: func(s *site) {
			s.node("a2", "a", 4000)
			s.app(deployment, "web", 100, avoids("web", zone)).on("a1", "b1")
		},
		opts: plan.Options{Mode: migration.EvictDirectly},
		want: []string{"wave 1: web-0 to c1 by EvictDirectly, forecast"},
	}, {
		name:  "a replacement is drawn to a Reservation that was left behind",
		build: func(s *site) { leaveReservation(s, s.app(deployment, "web", 1000).on("a1"), "c1") },
		want:  []string{"wave 1: web-0 to c1 by SurgeFirst"},
	}, {
		name:  "such a Reservation serves one pod only",
		build: func(s *site) { leaveReservation(s, s.app(deployment, "web", 3000, inZone("c")).on("a1", "a1"), "c1") },
		want:  []string{"wave 1: web-0 to c1 by EvictDirectly, forecast", "web-1 blocked: NoNodeFits"},
	}, {
		name: "a forced mode that cannot work names the one that can",
		build: func(s *site) {
			s.node("a2", "a", 4000)
			s.app(statefulSet, "zk", 100, avoids("zk", zone)).on("a1", "b1", "c1")
		},
		opts: plan.Options{Mode: migration.ReservationFirst},
		want: []string{"zk-0 blocked: BlocksOwnReservation"},
		says: "use mode EvictDirectly",
	}, {
		name: "a budget stands between a pod and the only mode that finds it a node",
		build: func(s *site) {
			s.node("a2", "a", 4000)
			s.app(deployment, "web", 100, avoids("web", zone)).on("a1", "b1", "c1").budget(3)
		},
		want: []string{"web-0 blocked: NoNodeFits"},
		says: "mode EvictDirectly would find a node, but",
	}, {
		name: "a zonal volume in a full zone",
		build: func(s *site) {
			s.node("a2", "a", 500)
			s.app(statefulSet, "db", 1000).on("a1").volume("a").on("b1").volume("b")
		},
		want: []string{"db-0 blocked: NoNodeFits"},
		says: "where its volume can be mounted",
	}, {
		name: "a pod gives up the last attachment of a node to one that has no other",
		build: func(s *site) {
			s.node("b2", "b", 4000).Spec.Taints = []kube.Taint{{Key: "dedicated", Effect: kube.TaintEffectNoSchedule}}
			s.node("b3", "b", 4000)
			for _, node := range []string{"b1", "b2", "b3"} {
				s.attaches(node, 1)
			}
			s.app(statefulSet, "db", 300, toleratesAll).on("a1").volume("b")
			s.app(statefulSet, "kv", 200).on("a1").volume("b")
			s.app(statefulSet, "mq", 100).on("a1").volume("b")
		},
		cfg:  lenient(),
		want: []string{"wave 1: db-0 to b2 by ReservationFirst", "wave 1: kv-0 to b1 by ReservationFirst", "wave 2: mq-0 to b3 by ReservationFirst"},
	}, {
		name: "pods that the scheduler places compete for attachments",
		build: func(s *site) {
			s.node("b2", "b", 4000).Labels["disk"] = "ssd"
			s.app(deployment, "other", 100).on("b1")
			s.attaches("b2", 1)
			s.app(statefulSet, "db", 100, stock).on("a1").volume("b")
			s.app(statefulSet, "kv", 100, stock, func(t *kube.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{"disk": "ssd"} }).on("a1").volume("b")
		},
		cfg:  lenient(),
		want: []string{"wave 1: kv-0 to b2 by EvictDirectly, forecast", "wave 2: db-0 to b1 by EvictDirectly, forecast"},
	}, {
		name: "a nominated pod keeps out only those of no higher priority",
		build: func(s *site) {
			priority := func(n int32) option { return func(t *kube.PodTemplateSpec) { t.Spec.Priority = &n } }
			s.app(deployment, "other", 2000).on("b1")
			s.app(deployment, "next", 3000, inZone("b"), priority(5)).on("").pods[0].Status.NominatedNodeName = "b1"
			s.app(deployment, "api", 1000, inZone("b"), priority(1)).on("a1")
			s.app(deployment, "web", 1000, inZone("b"), priority(9)).on("a1")
		},
		want: []string{"wave 1: web-0 to b1 by SurgeFirst", "api-0 blocked: NoNodeFits"},
	}, {
		name:  "the emptied node is still a domain of a hostname spread",
		build: func(s *site) { s.app(statefulSet, "db", 100, spread(hostname, 1)).on("a1", "b1", "c1") },
		want:  []string{"db-0 blocked: NoNodeFits"},
		says:  "nodeTaintsPolicy",
	}, {
		name: "unless the spread honours taints, as the advice says",
		build: func(s *site) {
			honour := func(t *kube.PodTemplateSpec) {
				t.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = kube.NodeInclusionPolicyHonor
			}
			s.app(statefulSet, "db", 100, spread(hostname, 1), honour).on("a1", "b1", "c1")
		},
		want: []string{"wave 1: db-0 to b1 by ReservationFirst"},
	}, {
		name: "a pod follows the one that it must be near",
		build: func(s *site) {
			s.app(deployment, "api", 1000, near("cache")).on("a1")
			s.app(deployment, "cache", 100, inZone("c")).on("a1")
		},
		want: []string{"wave 1: cache-0 to c1 by SurgeFirst", "wave 2: api-0 to c1 by SurgeFirst"},
	}, {
		name: "the one that it must be near goes where both fit",
		build: func(s *site) {
			s.node("d1", "d", 500)
			s.app(deployment, "b", 2000).on("b1", "c1")
			s.app(deployment, "api", 1000, near("cache")).on("a1")
			s.app(deployment, "cache", 10).on("a1")
		},
		want: []string{"wave 1: cache-0 to b1 by SurgeFirst", "wave 2: api-0 to b1 by SurgeFirst"},
	}, {
		name: "and where the follower's own follower fits",
		build: func(s *site) {
			s.app(deployment, "web", 100, near("api"), inZone("c")).on("a1")
			s.app(deployment, "api", 100, near("cache")).on("a1")
			s.app(deployment, "cache", 100).on("a1")
			s.app(deployment, "other", 2000).on("c1")
		},
		want: []string{"wave 1: cache-0 to c1 by SurgeFirst", "wave 2: api-0 to c1 by SurgeFirst", "wave 3: web-0 to c1 by SurgeFirst"},
	}, {
		name: "the stock scheduler does not look out for a follower",
		build: func(s *site) {
			s.node("d1", "d", 500)
			s.app(deployment, "b", 2000).on("b1", "c1")
			s.app(deployment, "api", 1000, near("cache"), stock).on("a1")
			s.app(deployment, "cache", 10, stock).on("a1")
		},
		want: []string{"wave 1: cache-0 to d1 by SurgeFirst, forecast", "api-0 blocked: NoNodeFits"},
		says: "node d1, or cordon it, since the scheduler is expected to put the replacement of shop/cache-0 there",
	}, {
		name:  "a ReplicaSet that lacks a pod is not surged",
		build: func(s *site) { lacking(s.app(deployment, "web", 100, inZone("b")).on("a1", "b1", "b1", "b1")) },
		want:  []string{"wave 1: web-0 to b1 by ReservationFirst"},
	}, {
		name:  "even if a surge is asked for",
		build: func(s *site) { lacking(s.app(deployment, "web", 100).on("a1")) },
		opts:  plan.Options{Mode: migration.SurgeFirst},
		want:  []string{"web-0 blocked: ReplicasMissing"},
		says:  "has 1 of its 2 pods",
	}, {
		name: "a pod with a demand that is not modelled is not taken for its like",
		build: func(s *site) {
			s.app(statefulSet, "db", 100, annotated("gang.scheduling.koordinator.sh/name", "g")).on("a1", "b1")
			s.app(statefulSet, "kv", 100).on("a1", "b1")
		},
		want: []string{"wave 1: kv-0 to c1 by ReservationFirst", "db-0 blocked: FitUnknown"},
	}, {
		name: "a pod follows one that cannot be steered",
		build: func(s *site) {
			s.app(deployment, "api", 1000, near("cache")).on("a1")
			s.app(deployment, "cache", 100, inZone("c"), stock).on("a1")
		},
		want: []string{"wave 1: cache-0 to c1 by SurgeFirst, forecast", "wave 2: api-0 to c1 by SurgeFirst"},
	}, {
		name: "the stock scheduler cannot be steered, and comes after the pods that can",
		build: func(s *site) {
			s.app(deployment, "api", 100, stock).on("a1")
			s.app(statefulSet, "db", 1000, inZone("b")).on("a1", "b1")
		},
		want: []string{"wave 1: db-0 to b1 by ReservationFirst", "wave 2: api-0 to c1 by SurgeFirst, forecast"},
	}, {
		name: "but those leave it the only room that it can use",
		build: func(s *site) {
			s.app(deployment, "api", 3000).on("a1")
			s.app(deployment, "web", 3000, stock, inZone("b")).on("a1")
		},
		want: []string{"wave 1: api-0 to c1 by SurgeFirst", "wave 2: web-0 to b1 by SurgeFirst, forecast"},
	}, {
		name: "as they do for a pod that bars its own Reservation",
		build: func(s *site) {
			s.node("a2", "a", 3500)
			s.app(deployment, "api", 3000).on("a1")
			s.app(statefulSet, "zk", 1000, avoids("zk", zone)).on("a1", "b1", "c1")
		},
		want: []string{"wave 1: api-0 to b1 by SurgeFirst", "wave 2: zk-0 to a2 by EvictDirectly, forecast"},
	}, {
		name:  "a pod that tolerates the cordon could come back",
		build: func(s *site) { s.app(deployment, "agent", 100, stock, toleratesAll).on("a1") },
		want:  []string{"agent-0 blocked: ComesBack"},
		says:  "taint the drained nodes",
	}, {
		name:  "a Reservation leads such a pod away",
		build: func(s *site) { s.app(deployment, "agent", 100, toleratesAll, inZone("c")).on("a1") },
		want:  []string{"wave 1: agent-0 to c1 by SurgeFirst"},
	}, {
		name: "unless an older one leads it back",
		build: func(s *site) {
			leaveReservation(s, s.app(deployment, "agent", 100, toleratesAll).on("b1").on("a1"), "a1")
		},
		want: []string{"agent-1 blocked: ComesBack"},
		says: "could take the Reservation old on node a1: delete that Reservation",
	}, {
		name:  "a constraint that is not modelled blocks an eviction",
		build: func(s *site) { s.app(statefulSet, "gpu", 100, device).on("a1", "b1") },
		want:  []string{"gpu-0 blocked: FitUnknown"},
		says:  "or use mode EvictDirectly",
	}, {
		name:  "but not one that is asked for",
		build: func(s *site) { s.app(statefulSet, "gpu", 100, device).on("a1", "b1") },
		opts:  plan.Options{Mode: migration.EvictDirectly},
		want:  []string{"wave 1: gpu-0 to c1 by EvictDirectly, forecast"},
	}, {
		name:  "bare pods spend their budget for good",
		build: func(s *site) { s.app(bare, "task", 100).on("a1", "a1", "a1").budget(2) },
		cfg:   lenient(),
		want:  []string{"wave 1: task-0 to  by EvictDirectly", "task-1 blocked: DisruptionBudget", "task-2 blocked: DisruptionBudget"},
	}, {
		name: "an unready sibling elsewhere holds a pod back",
		build: func(s *site) {
			s.app(statefulSet, "db", 100).on("a1", "b1", "c1").pods[1].Status.Conditions = nil
		},
		want: []string{"db-0 blocked: MaxUnavailablePerWorkload"},
	}, {
		name: "an unready sibling on the node goes first",
		build: func(s *site) {
			s.app(statefulSet, "db", 100, inZone("b")).on("a1", "a1", "b1").pods[1].Status.Conditions = nil
		},
		want: []string{"wave 1: db-1 to b1 by ReservationFirst", "wave 2: db-0 to b1 by ReservationFirst"},
	}, {
		name: "a pending pod takes its room first",
		build: func(s *site) {
			s.app(deployment, "web", 3000, inZone("b")).on("a1")
			s.app(deployment, "late", 3000, inZone("b")).on("")
		},
		want: []string{"web-0 blocked: NoNodeFits"},
	}, {
		name: "so does the replacement of a pod that is leaving",
		build: func(s *site) {
			s.app(deployment, "web", 3000, inZone("b")).on("a1")
			s.app(statefulSet, "db", 3000, inZone("b")).on("a1").pods[0].DeletionTimestamp = kube.At(now.Add(time.Second))
		},
		want: []string{"web-0 blocked: NoNodeFits", "db-0 is leaving"},
	}, {
		name: "unless its workload has shrunk",
		build: func(s *site) {
			s.app(deployment, "web", 3000, inZone("b")).on("a1")
			db := s.app(statefulSet, "db", 3000, inZone("b")).on("a1")
			db.pods[0].DeletionTimestamp, db.owners[0].Spec.Replicas = kube.At(now.Add(time.Second)), new(int32)
		},
		want: []string{"wave 1: web-0 to b1 by SurgeFirst", "db-0 is leaving"},
	}, {
		name: "the last pod slots of a node are filled one at a time",
		build: func(s *site) {
			s.nodes[1].Status.Allocatable["pods"] = kube.Units(2)
			s.app(deployment, "other", 3000).on("c1")
			s.app(deployment, "api", 200).on("a1")
			s.app(deployment, "web", 100).on("a1")
		},
		want: []string{"wave 1: api-0 to b1 by SurgeFirst", "wave 2: web-0 to b1 by SurgeFirst"},
	}, {
		name: "a pod that was shrunk in place comes back at its template's size",
		build: func(s *site) {
			for _, pod := range s.app(deployment, "web", 3000, inZone("b")).on("a1", "a1").pods {
				pod.Spec.Containers = []kube.Container{{Name: "main", Resources: kube.ResourceRequirements{Requests: resources(100, 64)}}}
			}
		},
		want: []string{"wave 1: web-0 to b1 by SurgeFirst", "web-1 blocked: NoNodeFits"},
	}, {
		name: "the evictions of a batch Job add up to its backoffLimit",
		build: func(s *site) {
			s.app(kube.KindJob, "sum", 100, inZone("b")).on("a1", "a1", "a1").owners[0].Spec.BackoffLimit = new(int32(2))
		},
		want: []string{"wave 1: sum-0 to b1 by ReservationFirst", "wave 2: sum-1 to b1 by ReservationFirst", "sum-2 blocked: JobWouldFail"},
	}, {
		name: "a StatefulSet's jobs last until each earlier pod is available",
		build: func(s *site) {
			s.app(statefulSet, "db", 100, inZone("b")).on("a1", "a1", "a1").owners[0].Spec.MinReadySeconds = 3000
		},
		want: []string{"wave 1: db-0 to b1 by ReservationFirst", "wave 2: db-1 to b1 by ReservationFirst", "wave 3: db-2 to b1 by ReservationFirst"},
	}, {
		name: "a selector narrows the drain",
		build: func(s *site) {
			s.app(deployment, "web", 100, inZone("b")).on("a1")
			s.app(deployment, "api", 100).on("a1")
		},
		opts: plan.Options{Selector: ofApp("web")},
		want: []string{"wave 1: web-0 to b1 by SurgeFirst", "api-0 stays: NotSelected"},
	}, {
		name:  "no node is left",
		build: func(s *site) { s.app(deployment, "web", 100).on("a1") },
		opts:  plan.Options{Nodes: []string{"b1", "c1", "a1"}},
		want:  []string{"web-0 blocked: NoNodeFits"},
		says:  "add a node",
	}} {
		t.Run(c.name, func(t *testing.T) {
			s := threeZones()
			c.build(s)
			c.opts.Nodes = append(c.opts.Nodes, "a1")
			p := comesTrue(t, c.cfg, s.objects, c.opts, now)
			require.Equal(t, c.want, outline(p))
			if c.says != "" {
				assert.Contains(t, p.Blocked[0].Message, c.says)
			}
		})
	}
}

// lacking makes a workload ask for one pod more than it has.
func lacking(a *app) {
	for _, w := range a.owners {
		*w.Spec.Replicas++
	}
}

func leaveReservation(s *site, a *app, node string) {
	r, err := reservation.ForPod(a.pods[0], reservation.Options{Name: "old", TTL: 24 * time.Hour, Now: now.Add(-time.Hour)})
	if err != nil {
		panic(err)
	}
	s.add(reservation.Bind(r, node, now))
}

func threeZones() *site {
	s := new(site)
	for _, z := range []string{"a", "b", "c"} {
		s.node(z+"1", z, 4000)
	}
	return s
}

var drainA1 = plan.Options{Nodes: []string{"a1"}}
