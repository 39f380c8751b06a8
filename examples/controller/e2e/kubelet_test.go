package e2e

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// kubeletDelay is how long a pod takes to start, and to stop.
const kubeletDelay = 500 * time.Millisecond

// kubelet stands in for the kubelets of all nodes: it reports bound pods Ready and removes terminating ones.
func (p *plane) kubelet(ctx context.Context) {
	queue := workqueue.NewTypedDelayingQueue[*kube.Pod]()
	p.watch(func(old, next kube.Object) {
		pod, ok := next.(*kube.Pod)
		if !ok || pod.Spec.NodeName == "" {
			return
		}
		was, _ := old.(*kube.Pod)
		fresh := was == nil || was.UID != pod.UID || was.Spec.NodeName == ""
		if pod.Terminating() && (fresh || !was.Terminating()) || fresh && !pod.Ready() && !p.unready[pod.Namespace] {
			queue.AddAfter(pod, kubeletDelay)
		}
	})
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for pod, stop := queue.Get(); !stop; pod, stop = queue.Get() {
				_, err := p.send(ctx, report(pod))
				if queue.Done(pod); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsInvalid(err) {
					queue.AddAfter(pod, kubeletDelay)
				}
			}
		})
	}
	<-ctx.Done()
	queue.ShutDown()
	workers.Wait()
}

func report(pod *kube.Pod) migration.Request {
	if pod.Terminating() {
		return migration.Request{
			Method: http.MethodDelete, Path: migration.GetRequest(pod.Key()).Path, ContentType: "application/json",
			Body: fmt.Appendf(nil, `{"gracePeriodSeconds":0,"preconditions":{"uid":%q}}`, pod.UID),
		}
	}
	r := mergePatch(pod.Key(), "/status", `{"metadata":{"uid":%q},"status":{"phase":"Running","startTime":%[2]q,
		"conditions":[{"type":"Ready","status":"True","lastTransitionTime":%[2]q}]}}`, pod.UID, time.Now().UTC().Format(time.RFC3339))
	r.ContentType = "application/strategic-merge-patch+json" // keeps the other conditions
	return r
}
