apiVersion: v1
kind: Namespace
metadata:
  name: podmove
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: podmove, namespace: podmove}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: podmove}
rules:
  # What decisions rest on.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, services, persistentvolumes, persistentvolumeclaims, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list, watch]

  # Live reads before what cannot be undone.
  - apiGroups: [""]
    resources: [pods, nodes, replicationcontrollers]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [get]

  # Jobs and their Reservations.
  - apiGroups: [scheduling.koordinator.sh]
    resources: [podmigrationjobs]
    verbs: [list, watch, patch, delete]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [podmigrationjobs/status]
    verbs: [patch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [reservations]
    verbs: [get, list, watch, create, delete]

  # Evicting. A surge patches the pod out of its ReplicaSet and back in. Where
  # owner references are guarded, that also takes the right to delete the pod
  # and to update the ReplicaSet's finalizers.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
  - apiGroups: [apps]
    resources: [replicasets/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: podmove}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podmove}
subjects: [{kind: ServiceAccount, name: podmove, namespace: podmove}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: podmove-leader, namespace: podmove}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podmove]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podmove-leader, namespace: podmove}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmove-leader}
subjects: [{kind: ServiceAccount, name: podmove, namespace: podmove}]
---
# Jobs have no namespace, so Kubernetes keeps their Events in "default".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: podmove-events, namespace: default}
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podmove-events, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmove-events}
subjects: [{kind: ServiceAccount, name: podmove, namespace: podmove}]
