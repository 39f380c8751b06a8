package evict

import (
	"time"
)

// defaultWindow is the duration of the workloads' rate limit when none is configured.
const defaultWindow = 5 * time.Minute

// RateWindow is how long an admission counts against a rate limit. A finished job
// must be kept that long after its admission, or the limit forgets it.
func (p *Policy) RateWindow() time.Duration {
	p = p.orDefaults()
	return max(p.workloadWindow(), p.ObjectLimiters.Namespace.window())
}

func (p *Policy) workloadWindow() time.Duration {
	if p.ObjectLimiters == (ObjectLimiters{}) {
		return defaultWindow
	}
	return p.ObjectLimiters.Workload.window()
}

func (l *RateLimit) window() time.Duration {
	if l == nil || l.Duration == "" {
		return 0
	}
	d, err := l.Duration.Parse()
	if err != nil {
		return defaultWindow
	}
	return max(d, 0)
}

// number is MaxMigrating if that is a whole number, and else 0.
func (l *RateLimit) number() int {
	if l == nil || l.MaxMigrating == nil {
		return 0
	}
	n, _ := l.MaxMigrating.Scale(0, false)
	return n
}

// A rate lets count moves start in each window, and burst of them together.
type rate struct {
	window       time.Duration
	count, burst int
}

func (l *RateLimit) rate(window time.Duration, count int) rate {
	r := rate{window: window, count: max(count, 1), burst: 1}
	if l != nil {
		r.burst = max(int(l.Burst), 1)
	}
	return r
}

func (p *Policy) workloadRate(replicas int) rate {
	l, limit := p.ObjectLimiters.Workload, p.MaxMigratingPerWorkload
	if l != nil && positive(l.MaxMigrating) {
		limit = l.MaxMigrating
	}
	return l.rate(p.workloadWindow(), workloadLimit(limit, replicas))
}

func (p *Policy) namespaceRate() rate {
	l := p.ObjectLimiters.Namespace
	return l.rate(l.window(), l.number())
}

// next is the earliest time of another start. A token bucket of size burst has a
// token once, for every k, the k-th latest start lies k-burst+1 refills back. The
// window has room once the count-th latest start has left it, and that makes all
// older starts irrelevant.
func (r rate) next(starts []time.Time) (next time.Time) {
	if len(starts) >= r.count {
		starts = starts[len(starts)-r.count:]
		next = starts[0].Add(r.window)
	}
	count := time.Duration(r.count)
	for i, start := range starts {
		refills := time.Duration(len(starts) - i - r.burst + 1)
		if refills <= 0 {
			break
		}
		// This is window*refills/count, rounded up, and cannot overflow.
		if t := start.Add(r.window/count*refills + (r.window%count*refills+count-1)/count); t.After(next) {
			next = t
		}
	}
	return next
}

func (o *objections) pace(code Code, r rate, starts []time.Time, now time.Time, subject string, w wording) {
	if r.window == 0 {
		return
	}
	if next := r.next(starts); now.Before(next) {
		o.add(Wait, code, w).about(subject).numbers(0, r.count).until(next)
	}
}
