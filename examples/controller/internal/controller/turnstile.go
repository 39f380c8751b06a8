package controller

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/podmove/podmove/migration"
)

// A turnstile holds evictions to evictQPS and evictBurst.
type turnstile struct {
	mu     sync.Mutex
	bucket *rate.Limiter
	last   time.Time // the latest turn given out
}

func newTurnstile(pace migration.Pace) *turnstile {
	return &turnstile{bucket: rate.NewLimiter(rate.Limit(pace.EvictQPS), pace.EvictBurst)}
}

// pass takes a token, or says when to ask again. Those turned away get different
// times, so that they do not all read the cluster again for one token. One whose
// turn has come keeps its place at the head of the line.
func (t *turnstile) pass(now time.Time, hasTurn bool) (turn time.Time, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	behind := !hasTurn && t.last.After(now)
	if !behind && t.bucket.AllowN(now, 1) {
		return now, true
	}
	refill := func(tokens float64) time.Duration {
		return time.Duration(min(tokens/float64(t.bucket.Limit()), time.Hour.Seconds()) * float64(time.Second))
	}
	turn = now.Add(refill(1 - t.bucket.TokensAt(now)))
	if behind {
		turn = t.last.Add(refill(1))
	}
	if turn.After(t.last) {
		t.last = turn
	}
	return turn, false
}
