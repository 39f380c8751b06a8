package cluster

import (
	"cmp"
	"iter"
	"strconv"

	"github.com/podmove/podmove/migration/kube"
)

const anyAddress = "0.0.0.0"

type hostPort struct {
	number            int32
	protocol, address string
}

type usedPort struct {
	hostPort
	pod *pod
}

type wantedPort struct {
	hostPort
	text string
}

// taken reports whether a resident that the pod does not lift has the port.
func (k *seeker) taken(port hostPort, n *node) bool {
	for i := range n.ports {
		if u := &n.ports[i]; u.conflicts(port) && (u.pod.hold == nil || !k.lifts(u.pod.hold)) {
			return true
		}
	}
	return false
}

func (a hostPort) conflicts(b hostPort) bool {
	return a.number == b.number && a.protocol == b.protocol &&
		(a.address == b.address || a.address == anyAddress || b.address == anyAddress)
}

func (a hostPort) String() string { return strconv.Itoa(int(a.number)) + "/" + a.protocol }

// hostPorts yields the ports that a pod holds on its node for as long as it runs.
func hostPorts(p *kube.Pod) iter.Seq[hostPort] {
	return func(yield func(hostPort) bool) {
		for group, containers := range [...][]kube.Container{p.Spec.Containers, p.Spec.InitContainers} {
			for i := range containers {
				c := &containers[i]
				if group > 0 && !c.Sidecar() {
					continue
				}
				for _, port := range c.Ports {
					if port.HostPort > 0 && !yield(hostPort{port.HostPort, cmp.Or(port.Protocol, "TCP"), cmp.Or(port.HostIP, anyAddress)}) {
						return
					}
				}
			}
		}
	}
}
