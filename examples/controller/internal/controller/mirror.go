package controller

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// A mirror is the cluster as the informers have shown it.
type mirror struct {
	sync.Mutex // never held during I/O
	state      *cluster.State
	jobs       map[string]*tracked
	unreadable map[types.UID]kube.Object // with the last version that could be read, if any

	jobsDue, roundDue signal
	warn              func(*entry)
}

// A tracked job is a job with what the controller remembers about it. A restart
// loses that, at the cost of a retry.
type tracked struct {
	job *migration.Job
	// superseded is a version of the job that is known to have a successor. A
	// write to it could only conflict, and the successor's event is on its way.
	superseded string
	// done is a version that was found to have nothing left to do, and has a timer for its deletion.
	done string
	// explained is when the arbiter last told the job why it waits.
	explained time.Time
	memo      memo
}

func (t *tracked) stale() bool { return t.job.ResourceVersion == t.superseded }

// A signal wakes one goroutine. Those sent while it is busy count as one.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func newMirror(warn func(*entry)) *mirror {
	return &mirror{
		state: cluster.New(), jobs: map[string]*tracked{}, unreadable: map[types.UID]kube.Object{},
		jobsDue: make(signal, 1), roundDue: make(signal, 1), warn: warn,
	}
}

// OnAdd implements [toolscache.ResourceEventHandler].
func (m *mirror) OnAdd(item any, _ bool) { m.change(nil, item.(*entry)) }

// OnUpdate implements [toolscache.ResourceEventHandler].
func (m *mirror) OnUpdate(old, item any) { m.change(old.(*entry), item.(*entry)) }

// OnDelete implements [toolscache.ResourceEventHandler].
func (m *mirror) OnDelete(item any) {
	if missed, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	if old, ok := item.(*entry); ok {
		m.change(old, nil)
	}
}

// change applies one event. An object that can no longer be read stays as it was
// last seen, so that it keeps its room or its slot until it is mended or deleted.
func (m *mirror) change(old, next *entry) {
	if next != nil && next.err != nil {
		m.warn(next)
	}
	m.Lock()
	defer m.Unlock()
	var last kube.Object
	if old != nil {
		if last = old.object; last == nil {
			last = m.unreadable[old.UID]
		}
		delete(m.unreadable, old.UID)
		if next == nil || next.UID != old.UID { // after a gap in the watch, a namesake comes as an update
			m.remove(last)
			last = nil
		}
	}
	if next != nil && next.err != nil {
		m.unreadable[next.UID] = last
	} else if next != nil {
		m.put(next.object)
	}
	m.jobsDue.send()
	m.roundDue.send()
}

func (m *mirror) put(object kube.Object) {
	job, ok := object.(*migration.Job)
	if !ok {
		m.state.Set(object)
	} else if t := m.jobs[job.Name]; t != nil {
		t.job = job
	} else {
		m.jobs[job.Name] = &tracked{job: job}
	}
}

func (m *mirror) remove(object kube.Object) {
	if job, ok := object.(*migration.Job); ok {
		delete(m.jobs, job.Name)
	} else {
		m.state.Delete(object)
	}
}

// supersede notes that this version of the job is no longer the stored one.
func (m *mirror) supersede(job *migration.Job) {
	m.Lock()
	defer m.Unlock()
	if t := m.jobs[job.Name]; t != nil && t.job.ResourceVersion == job.ResourceVersion {
		t.superseded = job.ResourceVersion
	}
}
