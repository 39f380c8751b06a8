package reservation

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// The reasons why a pod cannot have a Reservation. Test for them with [errors.Is].
var (
	ErrTerminating   = errors.New("the Reservation is being deleted")
	ErrTaken         = errors.New("the Reservation has been taken")
	ErrExpired       = errors.New("the Reservation has expired")
	ErrMalformed     = errors.New("the Reservation is malformed")
	ErrNotAvailable  = errors.New("the Reservation has no room on a node yet")
	ErrUnschedulable = errors.New("the Reservation has spec.unschedulable set")
	ErrNotOwner      = errors.New("the Reservation is not for this pod")
	ErrTooSmall      = errors.New("the Reservation is too small")
)

var errMissing = fmt.Errorf("%w: it does not exist", ErrNotAvailable)

const defaultTTL = 24 * time.Hour

// Available reports whether the scheduler has placed r and r has not ended. Such
// a Reservation holds its room even while no pod may take it: see [Reservation.Usable].
func (r *Reservation) Available() bool {
	return r != nil && r.Status.Phase == Available && r.Status.NodeName != ""
}

// AllocatesOnce reports whether the first pod to take r ends it.
func (r *Reservation) AllocatesOnce() bool { return r.Spec.AllocateOnce == nil || *r.Spec.AllocateOnce }

func (r *Reservation) taken() bool {
	return r.Status.Phase == Succeeded || r.AllocatesOnce() && len(r.Status.CurrentOwners) > 0
}

// Matchable reports whether the scheduler offers r to pods at all: it is
// available, well formed and not used up. That is true of a terminating
// Reservation too, which [Demand.Matches] then turns down.
func (r *Reservation) Matchable() bool { return r.Available() && !r.taken() && r.flaw() == nil }

// Usable returns nil if an owner could take r now. Otherwise it returns the first
// that applies of [ErrTerminating], [ErrTaken], [ErrExpired] for a Failed one,
// [ErrMalformed], [ErrNotAvailable], [ErrExpired] and [ErrUnschedulable]. A nil r
// is [ErrNotAvailable].
func (r *Reservation) Usable(now time.Time) error {
	switch {
	case r == nil:
		return errMissing
	case r.Terminating():
		return ErrTerminating
	case r.taken():
		return ErrTaken
	case r.Status.Phase == Failed:
		return ErrExpired
	}
	if err := r.flaw(); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	switch {
	case !r.Available():
		return ErrNotAvailable
	case r.overdue(now):
		return ErrExpired
	case r.Spec.Unschedulable:
		return ErrUnschedulable
	}
	return nil
}

// flaw names the field that keeps the scheduler from offering r to any pod.
func (r *Reservation) flaw() error {
	if _, err := r.ttl(); err != nil {
		return fmt.Errorf("spec.ttl: %w", err)
	}
	if p := r.Spec.AllocatePolicy; p != "" && p != Aligned && p != Restricted {
		return fmt.Errorf("spec.allocatePolicy: %q is not Aligned or Restricted", p)
	}
	if _, err := r.restriction(); err != nil {
		return err
	}
	return r.ownersFlaw()
}

func (r *Reservation) ttl() (time.Duration, error) {
	if r.Spec.TTL == "" {
		return defaultTTL, nil
	}
	return r.Spec.TTL.Parse()
}

// ExpiresAt returns the last moment at which r has not expired, or the zero time
// if it has no deadline. A Reservation that is not on a node outlives its
// deadline, and expires as soon as it is placed.
func (r *Reservation) ExpiresAt() time.Time {
	ttl, err := r.ttl()
	if err != nil || ttl == 0 {
		return time.Time{}
	}
	var deadline time.Time
	if !r.CreationTimestamp.IsZero() {
		deadline = r.CreationTimestamp.Time().Add(ttl)
	}
	if at := r.Spec.Expires; !at.IsZero() && (deadline.IsZero() || at.Time().Before(deadline)) {
		return at.Time()
	}
	return deadline
}

func (r *Reservation) overdue(now time.Time) bool {
	deadline := r.ExpiresAt()
	return !deadline.IsZero() && now.After(deadline)
}

// Order returns the number in [LabelOrder], or 0 if there is none. Of the
// Reservations that fit a pod, the scheduler picks the lowest that is not 0.
func (r *Reservation) Order() int64 {
	if text, ok := r.Labels[LabelOrder]; ok {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
	}
	return 0
}

// Clashes reports whether the scheduler keeps r off a node where other is
// matchable, because only one of the two names a policy.
func (r *Reservation) Clashes(other *Reservation) bool {
	return (r.Spec.AllocatePolicy == "") != (other.Spec.AllocatePolicy == "")
}
