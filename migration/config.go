package migration

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/kube"
)

// Config is Koordinator's MigrationControllerArgs, under the same JSON names.
// The zero value means the defaults, and so does a nil *Config.
type Config struct {
	kube.TypeMeta
	// Policy holds the protections and limits.
	evict.Policy

	// DryRun ends each admitted job as Aborted before it reserves or evicts.
	DryRun bool `json:"dryRun,omitempty"`
	// DefaultJobMode is the mode of a job that names none. Default: ReservationFirst.
	DefaultJobMode Mode `json:"defaultJobMode,omitempty"`
	// DefaultJobTTL is the ttl that [NewJob] gives. Default: 5m.
	DefaultJobTTL kube.Duration `json:"defaultJobTTL,omitempty"`
	// SchedulerNames are the schedulers that know Reservations. Nil means
	// koord-scheduler; an empty list means that there is none.
	SchedulerNames []string `json:"schedulerNames,omitzero"`
	// EvictionPolicy is how pods are removed, unless the label
	// koordinator.sh/evict-policy on the pod or the job says otherwise. Default: Eviction.
	EvictionPolicy Method `json:"evictionPolicy,omitempty"`
	// DefaultDeleteOptions serve the jobs that have none.
	DefaultDeleteOptions *kube.DeleteOptions `json:"defaultDeleteOptions,omitempty"`

	// The rest is for the caller's loop, which reads it through [Config.Pace].

	EvictQPS                *QPS            `json:"evictQPS,omitempty"`
	EvictBurst              *int32          `json:"evictBurst,omitempty"`
	MaxConcurrentReconciles *int32          `json:"maxConcurrentReconciles,omitempty"`
	ArbitrationArgs         ArbitrationArgs `json:"arbitrationArgs,omitzero"`
}

// QPS is a number of requests a second.
type QPS float64

// UnmarshalJSON reads a number, in quotes or not.
func (q *QPS) UnmarshalJSON(data []byte) error {
	n, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64)
	if err != nil {
		return &json.UnmarshalTypeError{Value: fmt.Sprintf("%.64s", data), Type: reflect.TypeFor[float64]()}
	}
	*q = QPS(n)
	return nil
}

// ArbitrationArgs say how often a controller calls [Arbitrate].
type ArbitrationArgs struct {
	// Enabled may not be false: without arbitration no limit would hold.
	Enabled  *bool         `json:"enabled,omitempty"`
	Interval kube.Duration `json:"interval,omitempty"`
}

// Method is a way to remove a pod.
type Method string

// The methods.
const (
	// Eviction uses the Eviction API, which enforces disruption budgets.
	Eviction Method = "Eviction"
	// Delete deletes the pod. Budgets are then checked only against the caller's cache.
	Delete Method = "Delete"
	// SoftEviction annotates the pod, and leaves its removal to its operator.
	SoftEviction Method = "SoftEviction"
)

func (m Method) known() bool { return m == Eviction || m == Delete || m == SoftEviction }

// Pace is how fast a controller may work, with the defaults filled in.
type Pace struct {
	// EvictQPS and EvictBurst describe one token bucket for all actions that
	// [Action.Evicts]. Defaults: 10 and 1.
	EvictQPS   float64
	EvictBurst int
	// Workers is how many jobs may be stepped at once. Default: 1.
	Workers int
	// Interval is the longest pause between two rounds of arbitration. Default: 500ms.
	Interval time.Duration
}

// Pace returns the settings that the caller's loop must honour.
func (c *Config) Pace() Pace {
	c = c.orDefault()
	p := Pace{EvictQPS: 10, EvictBurst: 1, Workers: 1, Interval: 500 * time.Millisecond}
	if c.EvictQPS != nil {
		p.EvictQPS = float64(*c.EvictQPS)
	}
	if c.EvictBurst != nil {
		p.EvictBurst = int(*c.EvictBurst)
	}
	if c.MaxConcurrentReconciles != nil {
		p.Workers = int(*c.MaxConcurrentReconciles)
	}
	if c.ArbitrationArgs.Interval != "" {
		p.Interval, _ = c.ArbitrationArgs.Interval.Parse() // Validate rejects the zero that a malformed value gives
	}
	return p
}

// ParseConfig reads a MigrationControllerArgs object from JSON and validates it.
// An unknown key is an error that names it.
func ParseConfig(data []byte) (*Config, error) {
	var c Config
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&c); err != nil {
		return nil, explainJSON(err)
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the configuration object")
	}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return &c, nil
}

// Validate names each key whose value is wrong.
func (c *Config) Validate() error {
	c = c.orDefault()
	errs := []error{c.Policy.Validate()}
	check := func(key string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", key, err))
		}
	}
	require := func(key string, ok bool, problem string) {
		if !ok {
			check(key, errors.New(problem))
		}
	}
	pace := c.Pace()
	require("kind", c.Kind == "" || c.Kind == "MigrationControllerArgs", fmt.Sprintf("%q is not MigrationControllerArgs", c.Kind))
	check("defaultJobMode", c.mode("").Validate())
	check("defaultJobTTL", checkDuration(c.DefaultJobTTL))
	check("defaultDeleteOptions", checkDeleteOptions(c.DefaultDeleteOptions))
	require("schedulerNames", !slices.Contains(c.SchedulerNames, ""), "a name is empty")
	require("evictionPolicy", c.EvictionPolicy == "" || c.EvictionPolicy.known(),
		fmt.Sprintf("%q is not Eviction, Delete or SoftEviction", string(c.EvictionPolicy)))
	require("evictQPS", pace.EvictQPS > 0 && !math.IsInf(pace.EvictQPS, 0), "must be a number above 0")
	require("evictBurst", pace.EvictBurst > 0, "must be at least 1")
	require("maxConcurrentReconciles", pace.Workers > 0, "must be at least 1")
	require("arbitrationArgs.interval", pace.Interval > 0, "must be a duration above 0, such as 500ms")
	require("arbitrationArgs.enabled", c.ArbitrationArgs.Enabled == nil || *c.ArbitrationArgs.Enabled,
		"arbitration cannot be turned off; lift single limits with skipEvictionGates")
	return errors.Join(errs...)
}

var defaults Config // never written

func (c *Config) orDefault() *Config { return cmp.Or(c, &defaults) }

func (c *Config) mode(m Mode) Mode { return cmp.Or(m, c.DefaultJobMode, ReservationFirst) }

func (c *Config) jobTTL() time.Duration {
	if ttl, err := c.DefaultJobTTL.Parse(); err == nil && c.DefaultJobTTL != "" {
		return ttl
	}
	return 5 * time.Minute
}

// knowsReservations reports whether the pod's scheduler would honour a Reservation.
func (c *Config) knowsReservations(p *kube.Pod) bool {
	if c.SchedulerNames == nil {
		return p.Scheduler() == "koord-scheduler"
	}
	return slices.Contains(c.SchedulerNames, p.Scheduler())
}

// reserves reports whether a move of p in this mode holds room first.
func (c *Config) reserves(p *kube.Pod, m Mode) bool {
	return m == ReservationFirst || m == SurgeFirst && c.knowsReservations(p)
}

func (c *Config) method(job *Job, p *kube.Pod) Method {
	const label = "koordinator.sh/evict-policy"
	if m := Method(cmp.Or(p.Labels[label], job.Labels[label])); m.known() {
		return m
	}
	return cmp.Or(c.EvictionPolicy, Eviction)
}

// deleteOptions never returns nil.
func (c *Config) deleteOptions(job *Job) *kube.DeleteOptions {
	return cmp.Or(job.Spec.DeleteOptions, c.DefaultDeleteOptions, &noDeleteOptions)
}

var noDeleteOptions kube.DeleteOptions // never written
