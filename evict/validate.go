package evict

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/podmove/podmove/migration/kube"
)

// Validate names each key whose value is wrong, or that could have no effect.
func (p *Policy) Validate() error {
	var errs problems
	p = p.orDefaults()
	p.validateProtections(&errs)
	p.validateLimits(&errs)
	allowOnly(&errs, "skipEvictionGates", p.SkipEvictionGates, gates[:]...)
	return errors.Join(errs...)
}

func (p *Policy) validateProtections(errs *problems) {
	t := p.PriorityThreshold
	errs.require("priorityThreshold", t.Value == nil || t.Name == "", "give value or name, not both")
	if t.Name != "" {
		errs.name("priorityThreshold.name", t.Name)
	}
	errs.require("namespaces", len(p.Namespaces.Include) == 0 || len(p.Namespaces.Exclude) == 0, "give include or exclude, not both")
	errs.namespaces("namespaces.include", p.Namespaces.Include)
	errs.namespaces("namespaces.exclude", p.Namespaces.Exclude)
	errs.check("labelSelector", p.LabelSelector.Validate())
	errs.check("namespaceLabelSelector", p.NamespaceLabelSelector.Validate())
	_, err := kube.ParseLabelSelector(p.NodeSelector)
	errs.check("nodeSelector", err)
	errs.count("minReplicas", p.MinReplicas)
	errs.duration("minPodAge", p.MinPodAge)
	if p.NoEvictionPolicy != "" {
		errs.check("noEvictionPolicy", oneOf(p.NoEvictionPolicy, Preferred, Mandatory))
	}

	lists := &p.PodProtections
	allowOnly(errs, "podProtections.defaultDisabled", lists.DefaultDisabled, DaemonSetPods, FailedBarePods, PodsWithLocalStorage, SystemCriticalPods)
	allowOnly(errs, "podProtections.extraEnabled", lists.ExtraEnabled, PodsWithPVC, PodsWithoutPDB, PodsWithResourceClaims)
	const key = "podProtections.config.PodsWithPVC.protectedStorageClasses"
	classes := lists.Config.PodsWithPVC.ProtectedStorageClasses
	errs.require(key, len(classes) == 0 || p.protectsClaims(), "has no effect unless podProtections.extraEnabled lists PodsWithPVC")
	for i, class := range classes {
		errs.name(fmt.Sprintf("%s[%d].name", key, i), class.Name)
	}
	errs.require("checks", !slices.ContainsFunc(p.Checks, func(c CheckFunc) bool { return c == nil }), "a check is nil")
}

func (p *Policy) validateLimits(errs *problems) {
	errs.count("maxMigratingGlobally", p.MaxMigratingGlobally)
	errs.count("maxMigratingPerNamespace", p.MaxMigratingPerNamespace)
	errs.count("maxMigratingPerNode", p.perNode())
	errs.share("maxMigratingPerWorkload", p.MaxMigratingPerWorkload)
	errs.share("maxUnavailablePerWorkload", p.MaxUnavailablePerWorkload)
	errs.rate("objectLimiters.workload", p.ObjectLimiters.Workload)
	errs.rate("objectLimiters.namespace", p.ObjectLimiters.Namespace)
	if l := p.ObjectLimiters.Namespace; l.window() > 0 {
		errs.require("objectLimiters.namespace.maxMigrating", l.number() > 0, "must be a whole number above 0")
	}
}

type problems []error

func (errs *problems) check(key string, err error) {
	if err != nil {
		*errs = append(*errs, fmt.Errorf("%s: %w", key, err))
	}
}

func (errs *problems) require(key string, ok bool, problem string) {
	if !ok {
		errs.check(key, errors.New(problem))
	}
}

func (errs *problems) count(key string, n int32) { errs.require(key, n >= 0, "must not be negative") }

// name refuses what no object can be called, since such an entry would silently protect nothing.
func (errs *problems) name(key, name string) {
	// The prefix of a label key is spelt as an object's name is.
	errs.require(key, kube.ValidLabelKey(name+"/x"), fmt.Sprintf("%.80q is not a name: use lower-case letters, digits, - and .", name))
}

func (errs *problems) namespaces(key string, names []string) {
	for i, name := range names {
		ok := name != "" && kube.ValidLabelValue(name) && !strings.ContainsAny(name, "._") && name == strings.ToLower(name)
		errs.require(fmt.Sprintf("%s[%d]", key, i), ok, fmt.Sprintf("%.80q cannot name a namespace: use lower-case letters, digits and -", name))
	}
}

func (errs *problems) duration(key string, text kube.Duration) {
	if text != "" {
		d, err := text.Parse()
		errs.check(key, err)
		errs.require(key, d >= 0, "must not be negative")
	}
}

func (errs *problems) share(key string, v *kube.IntOrPercent) {
	if v != nil {
		n, err := v.Scale(100, false)
		errs.check(key, err)
		errs.require(key, n >= 0, "must not be negative")
	}
}

func (errs *problems) rate(key string, l *RateLimit) {
	if l != nil {
		errs.duration(key+".duration", l.Duration)
		errs.require(key+".duration", l.Duration != "" || *l == RateLimit{}, "is missing; 0s turns the limit off")
		errs.share(key+".maxMigrating", l.MaxMigrating)
		errs.count(key+".burst", l.Burst)
	}
}

func allowOnly[T ~string](errs *problems, key string, values []T, allowed ...T) {
	for i, v := range values {
		errs.check(fmt.Sprintf("%s[%d]", key, i), oneOf(v, allowed...))
	}
}

func oneOf[T ~string](v T, allowed ...T) error {
	if slices.Contains(allowed, v) {
		return nil
	}
	return fmt.Errorf("%q is not one of %v", string(v), allowed)
}
