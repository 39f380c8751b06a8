# PodMigrationJob, for clusters without Koordinator. Where Koordinator is
# installed, leave this file out: its definition has the same names and works as it is.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podmigrationjobs.scheduling.koordinator.sh
spec:
  group: scheduling.koordinator.sh
  scope: Cluster
  names:
    kind: PodMigrationJob
    listKind: PodMigrationJobList
    plural: podmigrationjobs
    singular: podmigrationjob
    shortNames: [pmj]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Status, type: string, jsonPath: .status.status}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Node, type: string, jsonPath: .status.nodeName}
        - {name: Reservation, type: string, jsonPath: .spec.reservationOptions.reservationRef.name}
        - {name: PodNamespace, type: string, jsonPath: .spec.podRef.namespace}
        - {name: Pod, type: string, jsonPath: .spec.podRef.name}
        - {name: NewPod, type: string, jsonPath: .status.podRef.name}
        - {name: TTL, type: string, jsonPath: .spec.ttl}
      schema:
        openAPIV3Schema:
          description: A request to move one pod to another node.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [podRef]
              properties:
                podRef: &reference
                  description: An object, by name. With a uid, a later object of that name does not count.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    apiVersion: {type: string}
                    kind: {type: string}
                    namespace: {type: string}
                    name: {type: string}
                    uid: {type: string}
                    resourceVersion: {type: string}
                    fieldPath: {type: string}
                mode:
                  description: SurgeFirst, EvictDirectly or, with Koordinator's scheduler, ReservationFirst.
                  type: string
                ttl:
                  description: How long the job may take from its creation, such as 90s or 1h30m.
                  type: string
                paused:
                  description: While true, the job starts nothing new.
                  type: boolean
                deleteOptions:
                  description: Passed to the eviction.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    gracePeriodSeconds: {type: integer, format: int64}
                    propagationPolicy: {type: string}
                    orphanDependents: {type: boolean}
                    dryRun: {type: array, items: {type: string}}
                    preconditions:
                      type: object
                      properties:
                        uid: {type: string}
                        resourceVersion: {type: string}
                reservationOptions:
                  description: The Reservation to use, or a template for the one to make.
                  type: object
                  properties:
                    reservationRef: *reference
                    template: {x-kubernetes-preserve-unknown-fields: true}
                    preemptionOptions: {type: object}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase:
                  description: Pending, Running, Succeeded, Failed or Aborted. Write Aborted to end the job.
                  type: string
                status:
                  description: The type of the condition that changed last, or Complete.
                  type: string
                reason:
                  description: A code for why the job waits or has ended.
                  type: string
                message: {type: string}
                nodeName:
                  description: Where the pod moves to.
                  type: string
                podRef: *reference
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastProbeTime: {type: string, format: date-time, nullable: true}
                      lastTransitionTime: {type: string, format: date-time, nullable: true}
