# Jobs for ../cluster.yaml. The bad ones must not harm the good ones.
apiVersion: v1
kind: List
items:
- &job
  apiVersion: scheduling.koordinator.sh/v1alpha1
  kind: PodMigrationJob
  metadata: {name: web}
  spec: {podRef: {namespace: shop, name: web-7d4b9-a}}
- {<<: *job, metadata: {name: checkout}, spec: {mode: EvictDirectly, ttl: 40s, podRef: {namespace: shop, name: checkout-5c6f8-a}}}
- {<<: *job, metadata: {name: debug}, spec: {mode: EvictDirectly, podRef: {namespace: ops, name: debug}}}
- {<<: *job, metadata: {name: bad-ttl}, spec: {ttl: 1d, podRef: {namespace: shop, name: queue-0}}}
- {<<: *job, metadata: {name: no-pod}, spec: {podRef: {namespace: shop, name: gone}}}
- {<<: *job, metadata: {name: no-spec}, spec: null}
- {<<: *job, metadata: {name: old}, status: {phase: Failed}}
