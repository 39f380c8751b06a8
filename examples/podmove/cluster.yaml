# A small cluster to try podmove on:
#
#   podmove plan -f cluster.yaml --drain node-1
#
# UIDs and statuses are left out: podmove fills them in.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Node, metadata: {name: node-1}, status: &size {capacity: {cpu: 8, memory: 32Gi}}}
- {apiVersion: v1, kind: Node, metadata: {name: node-2}, status: *size}
- {apiVersion: v1, kind: Node, metadata: {name: node-3}, status: *size}
- {apiVersion: v1, kind: Node, metadata: {name: node-4}, status: *size}

# web: four replicas, of which one may be down at a time.
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec: {replicas: 4, selector: {matchLabels: {app: web}}}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: web-7d4b9, namespace: shop, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web}]}
  spec: {replicas: 4, selector: {matchLabels: &web-labels {app: web, pod-template-hash: 7d4b9}}}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web, namespace: shop}
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
- apiVersion: v1
  kind: Pod
  metadata: &web
    name: web-7d4b9-a
    namespace: shop
    labels: *web-labels
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9}]
  spec: &web-spec
    nodeName: node-1
    schedulerName: koord-scheduler
    containers: [{name: web, image: web, resources: {requests: {cpu: 1500m, memory: 3Gi}}}]
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-7d4b9-b}, spec: *web-spec}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-7d4b9-c}, spec: {<<: *web-spec, nodeName: node-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-7d4b9-d}, spec: {<<: *web-spec, nodeName: node-3}}

# checkout: a single replica that must stay up, on the stock scheduler. It would
# block kubectl drain for ever.
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: checkout, namespace: shop}
  spec: {replicas: 1, selector: {matchLabels: {app: checkout}}}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: checkout-5c6f8, namespace: shop, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: checkout}]}
  spec: {replicas: 1, selector: {matchLabels: &checkout-labels {app: checkout, pod-template-hash: 5c6f8}}}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: checkout, namespace: shop}
  spec: {minAvailable: 1, selector: {matchLabels: {app: checkout}}}
- apiVersion: v1
  kind: Pod
  metadata:
    name: checkout-5c6f8-a
    namespace: shop
    labels: *checkout-labels
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-5c6f8}]
  spec:
    nodeName: node-1
    containers: [{name: checkout, image: checkout, resources: {requests: {cpu: 1, memory: 2Gi}}}]

# queue: a StatefulSet with at most one pod a node.
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: queue, namespace: shop}
  spec: {replicas: 3, selector: &queue-pods {matchLabels: {app: queue}}}
- apiVersion: v1
  kind: Pod
  metadata: &queue
    name: queue-0
    namespace: shop
    labels: {app: queue}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: queue}]
  spec: &queue-spec
    nodeName: node-1
    schedulerName: koord-scheduler
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: *queue-pods}]
    containers: [{name: queue, image: queue, resources: {requests: {cpu: 2, memory: 12Gi}}}]
- {apiVersion: v1, kind: Pod, metadata: {<<: *queue, name: queue-1}, spec: {<<: *queue-spec, nodeName: node-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *queue, name: queue-2}, spec: {<<: *queue-spec, nodeName: node-3}}

# logs: a DaemonSet's pod, which a drain leaves alone.
- apiVersion: v1
  kind: Pod
  metadata: {name: logs-a, namespace: ops, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs}]}
  spec:
    nodeName: node-1
    containers: [{name: logs, image: logs, resources: {requests: {cpu: 100m, memory: 256Mi}}}]

# debug: nothing would recreate this pod, so it blocks a drain of node-2.
- apiVersion: v1
  kind: Pod
  metadata: {name: debug, namespace: ops}
  spec:
    nodeName: node-2
    containers: [{name: shell, image: shell, resources: {requests: {cpu: 250m, memory: 1Gi}}}]
