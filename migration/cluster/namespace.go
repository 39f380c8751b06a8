package cluster

import "github.com/podmove/podmove/migration/kube"

const (
	// smallNamespace is how many pods are quicker to scan than to index.
	smallNamespace = 16
	// lazyKeys is how many label keys are indexed one by one, each with a pass
	// over the namespace, before one last pass indexes them all.
	lazyKeys = 8
)

// namespace holds the pods of one namespace and finds them by label.
type namespace struct {
	pods [roles]map[string]*pod // by pod.id

	// labels is built for a key when a selector first asks for it.
	labels   map[string]*postings
	complete bool // labels has every key
}

type postings struct {
	groups[string, *pod, bySerial] // by value
}

func (ns *namespace) size() int {
	return len(ns.pods[roleStored]) + len(ns.pods[roleAssumed]) + len(ns.pods[roleReserve])
}

func (ns *namespace) each(visit func(*pod)) {
	for _, pods := range ns.pods {
		for _, p := range pods {
			visit(p)
		}
	}
}

func (ns *namespace) add(p *pod) {
	put(&ns.pods[p.role], p.id(), p)
	ns.post(p)
}

func (ns *namespace) post(p *pod) {
	ns.indexedLabels(p, func(key, value string) {
		if ns.labels[key] == nil {
			put(&ns.labels, key, new(postings))
		}
		ns.labels[key].add(value, p)
	})
}

func (ns *namespace) remove(p *pod) {
	delete(ns.pods[p.role], p.id())
	ns.indexedLabels(p, func(key, value string) {
		l := ns.labels[key]
		if l.remove(value, p); ns.complete && len(l.groups) == 0 {
			delete(ns.labels, key)
		}
	})
}

func (ns *namespace) indexedLabels(p *pod, visit func(key, value string)) {
	if len(ns.labels) == 0 && !ns.complete {
		return
	}
	if ns.complete {
		for key, value := range p.obj.Labels {
			visit(key, value)
		}
		return
	}
	for key := range ns.labels {
		if value, ok := p.obj.Labels[key]; ok {
			visit(key, value)
		}
	}
}

// postings returns the pods that have a label key, by value.
func (ns *namespace) postings(key string) groups[string, *pod, bySerial] {
	if ns.labels[key] == nil && !ns.complete {
		if len(ns.labels) < lazyKeys {
			l := new(postings)
			ns.each(func(p *pod) {
				if value, ok := p.obj.Labels[key]; ok {
					l.add(value, p)
				}
			})
			put(&ns.labels, key, l)
		} else {
			ns.labels, ns.complete = nil, true
			ns.each(ns.post)
		}
	}
	if l := ns.labels[key]; l != nil {
		return l.groups
	}
	return nil
}

// candidates visits, once each and in no fixed order, the pods that a selector
// may match: those with the rarest label that it demands.
func (ns *namespace) candidates(selector *kube.LabelSelector, visit func(*pod)) {
	if ns == nil || selector == nil {
		return
	}
	var best []sorted[*pod, bySerial]
	least := ns.size()
	if least > smallNamespace {
		demands(selector, func(key string, values choice) {
			var lists []sorted[*pod, bySerial]
			byValue := ns.postings(key)
			if values.open() && least > len(byValue) {
				for _, l := range byValue {
					lists = append(lists, l)
				}
			} else if values.open() {
				return
			}
			for v := range values.all {
				lists = append(lists, byValue[v])
			}
			n := 0
			for i := range lists {
				n += lists[i].len()
			}
			if n < least {
				best, least = lists, n
			}
		})
	}
	if least == ns.size() {
		ns.each(visit)
		return
	}
	for _, l := range best {
		for p := range l.all {
			visit(p)
		}
	}
}
