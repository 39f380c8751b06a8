package evict

import (
	"strconv"
	"strings"
	"time"

	"github.com/podmove/podmove/migration/kube"
)

// A Verdict says whether a pod may move. A greater Verdict is a stricter one.
type Verdict uint8

// The verdicts.
const (
	// Allow means that the pod may move now.
	Allow Verdict = iota
	// Wait means not now: time, other moves or the cluster's own workings may lift the obstacle.
	Wait
	// Deny means not until someone changes the pod, its workload or the policy.
	Deny
)

// String returns "Allow", "Wait" or "Deny".
func (v Verdict) String() string {
	if v > Deny {
		return "Verdict(" + strconv.Itoa(int(v)) + ")"
	}
	return [...]string{"Allow", "Wait", "Deny"}[v]
}

// MarshalText writes the verdict by its name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// A Reason is one rule's objection to a move.
type Reason struct {
	Code    Code
	Verdict Verdict
	// Until, unless zero, is when the objection lapses by itself.
	Until time.Time

	// Most reasons are counted and never read, so they keep the parts of their message.
	wording      wording
	pod          *kube.Pod
	subject      string
	count, limit int32
}

// A wording is a constant format whose only verbs are a reason's parts: %[1]s the pod, %[2]s the
// subject, %[3]d the count, %[4]d the limit and %[5]v Until. The empty one gives the subject alone.
type wording string

// NewReason returns a reason for a rule of the caller's own.
func NewReason(v Verdict, code Code, message string) Reason {
	return Reason{Code: code, Verdict: v, subject: message}
}

// Message names the object, the numbers and the way out. It does not depend on
// the time of asking.
func (r Reason) Message() string {
	if r.wording == "" {
		return r.subject
	}
	// A queue's messages are made in every round, only to be compared, and fmt is slow.
	text, rest := make([]byte, 0, 256), string(r.wording)
	for {
		at := strings.IndexByte(rest, '%')
		if at < 0 {
			return string(append(text, rest...))
		}
		text = r.appendPart(append(text, rest[:at]...), rest[at+len("%[")])
		rest = rest[at+len("%[1]s"):]
	}
}

func (r *Reason) appendPart(text []byte, part byte) []byte {
	switch part {
	case '1':
		return append(append(append(text, r.pod.Namespace...), '/'), r.pod.Name...)
	case '2':
		return append(text, r.subject...)
	case '3':
		return strconv.AppendInt(text, int64(r.count), 10)
	case '4':
		return strconv.AppendInt(text, int64(r.limit), 10)
	}
	return r.Until.UTC().AppendFormat(text, time.RFC3339)
}

// String returns the code and the message.
func (r Reason) String() string { return string(r.Code) + ": " + r.Message() }

// A Decision holds every objection to a move. The zero Decision allows it.
type Decision struct {
	Reasons []Reason
}

// Verdict is the strictest of the reasons' verdicts.
func (d Decision) Verdict() Verdict {
	v := Allow
	for i := range d.Reasons {
		v = max(v, d.Reasons[i].Verdict)
	}
	return v
}

// First returns the first of the strictest reasons, or the zero Reason.
func (d Decision) First() Reason {
	var first Reason
	for i := range d.Reasons {
		if d.Reasons[i].Verdict > first.Verdict {
			first = d.Reasons[i]
		}
	}
	return first
}

// String joins the messages, the strictest first, or returns "allowed".
func (d Decision) String() string {
	var messages []string
	for v := Deny; v > Allow; v-- {
		for _, r := range d.Reasons {
			if r.Verdict == v {
				messages = append(messages, r.Message())
			}
		}
	}
	if messages == nil {
		return "allowed"
	}
	return strings.Join(messages, "; ")
}

// objections collects the reasons against moving one pod.
type objections struct {
	pod     *kube.Pod
	reasons []Reason
}

// add returns the new reason, for the caller to fill in its other parts.
func (o *objections) add(v Verdict, code Code, w wording) *Reason {
	if o.reasons == nil { // much quicker than growing nil
		o.reasons = make([]Reason, 0, 1)
	}
	o.reasons = append(o.reasons, Reason{Code: code, Verdict: v, wording: w, pod: o.pod})
	return &o.reasons[len(o.reasons)-1]
}

func (r *Reason) about(subject string) *Reason {
	r.subject = subject
	return r
}

func (r *Reason) numbers(count, limit int) *Reason {
	r.count, r.limit = clamp(count), clamp(limit)
	return r
}

// until rounds up to the whole seconds in which the API keeps time.
func (r *Reason) until(t time.Time) { r.Until = t.Add(time.Second - 1).Truncate(time.Second) }

func clamp(n int) int32 { return int32(max(min(n, 1<<31-1), -1<<31)) }
