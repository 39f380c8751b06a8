package migration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

func TestEveryKeyOfKoordinatorsLoads(t *testing.T) {
	cfg, err := migration.ParseConfig([]byte(`{"apiVersion": "descheduler/v1alpha2", "kind": "MigrationControllerArgs",
		"dryRun": false, "evictFailedBarePods": true, "evictAllBarePods": false, "evictLocalStoragePods": true, "evictSystemCriticalPods": false,
		"ignorePvcPods": false, "nodeFit": true, "skipCheckExpectedReplicas": true, "maxConcurrentReconciles": 4,
		"priorityThreshold": {"value": 10000}, "labelSelector": {"matchLabels": {"a": "b"}}, "nodeSelector": "pool in (x)",
		"namespaces": {"exclude": ["kube-system"]}, "skipEvictionGates": ["PVC"], "maxMigratingGlobally": 9, "maxMigratingPerNamespace": 5,
		"maxMigratingPerNode": 3, "maxMigratingPerWorkload": "20%", "maxUnavailablePerWorkload": 2,
		"objectLimiters": {"workload": {"duration": "1m", "maxMigrating": 2, "burst": 2}}, "defaultJobMode": "EvictDirectly",
		"defaultJobTTL": "10m", "schedulerNames": ["koord-scheduler"], "evictQPS": "2.5", "evictBurst": 3, "evictionPolicy": "Delete",
		"defaultDeleteOptions": {"gracePeriodSeconds": 5}, "arbitrationArgs": {"enabled": true, "interval": "1s"}}`))
	require.NoError(t, err)
	assert.Equal(t, migration.Pace{EvictQPS: 2.5, EvictBurst: 3, Workers: 4, Interval: time.Second}, cfg.Pace())
	assert.Equal(t, migration.Pace{EvictQPS: 10, EvictBurst: 1, Workers: 1, Interval: 500 * time.Millisecond}, new(migration.Config).Pace())

	again, err := migration.ParseConfig(marshal(t, cfg))
	require.NoError(t, err)
	assert.Equal(t, cfg, again)
}

func TestABadConfigNamesTheKey(t *testing.T) {
	for text, want := range map[string]string{
		`{"maxMigratingPerNod": 1}`:                            "maxMigratingPerNod",
		`{"maxMigratingPerNode": "two"}`:                       "maxMigratingPerNode: cannot read string",
		`{"maxMigratingPerNode": -1}`:                          "maxMigratingPerNode",
		`{"kind": "DeschedulerConfiguration"}`:                 "kind",
		`{"defaultJobMode": "Teleport"}`:                       "defaultJobMode",
		`{"defaultJobTTL": "1d"}`:                              "defaultJobTTL",
		`{"defaultJobTTL": 300}`:                               "defaultJobTTL",
		`{"defaultDeleteOptions": {"gracePeriodSeconds": -1}}`: "defaultDeleteOptions",
		`{"schedulerNames": [""]}`:                             "schedulerNames",
		`{"evictionPolicy": "Kill"}`:                           "evictionPolicy",
		`{"evictQPS": 0}`:                                      "evictQPS",
		`{"evictQPS": 1e999}`:                                  "evictQPS",
		`{"evictQPS": "fast"}`:                                 "evictQPS",
		`{"evictBurst": 0}`:                                    "evictBurst",
		`{"maxConcurrentReconciles": 0}`:                       "maxConcurrentReconciles",
		`{"arbitrationArgs": {"interval": "soon"}}`:            "arbitrationArgs.interval",
		`{"arbitrationArgs": {"enabled": false}}`:              "arbitrationArgs.enabled",
		`{} {}`: "more after",
	} {
		_, err := migration.ParseConfig([]byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestNewJobLeavesTimeForTheGracePeriodWhereItMatters(t *testing.T) {
	for kind, ttl := range map[string]kube.Duration{kube.KindDeployment: "5m0s", kube.KindStatefulSet: "5m30s"} {
		r := newRig(t)
		r.workload(kind, "web", "a", "b")
		job := migration.NewJob(r.cfg, r.pod("web-0"))
		assert.Equal(t, migration.Spec{
			PodRef: kube.ObjectReference{Namespace: "shop", Name: "web-0", UID: "web-0-uid"}, Mode: migration.ReservationFirst, TTL: ttl,
		}, job.Spec)
		assert.Zero(t, job.Deadline())

		r.configure(`{"defaultJobMode": "EvictDirectly"}`)
		assert.EqualValues(t, "5m30s", migration.NewJob(r.cfg, r.pod("web-0")).Spec.TTL)
		r.configure(`{"defaultJobTTL": "0s"}`)
		assert.Empty(t, migration.NewJob(r.cfg, r.pod("web-0")).Spec.TTL)
	}
}
