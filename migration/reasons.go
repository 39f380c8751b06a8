package migration

// The types of a job's conditions, in the order in which they are reached.
// Admitted, PodReleased and EvictionAllowed are podmove's; the rest are Koordinator's.
const (
	// ConditionAdmitted is False, with the rule's code, on a job that waits its turn or was refused.
	ConditionAdmitted             = "Admitted"
	ConditionReservationCreated   = "ReservationCreated"
	ConditionReservationScheduled = "ReservationScheduled"
	// ConditionEvictionAllowed is False, with the rule's code, on an admitted job that may not go on yet.
	ConditionEvictionAllowed = "EvictionAllowed"
	// ConditionPodReleased is False from just before a surge takes the pod out of its ReplicaSet.
	ConditionPodReleased = "PodReleased"
	// ConditionEviction is False from just before the first attempt to evict.
	ConditionEviction            = "Eviction"
	ConditionReservationBound    = "ReservationBound"
	ConditionPodBoundReservation = "PodBoundReservation"
	ConditionBoundPodReady       = "BoundPodReady"
	// ConditionPodScheduled is for the job of a pod that has no node yet.
	ConditionPodScheduled = "PodScheduled"
)

// conditionPodIdentified keeps what a job that has to wait first saw of its pod: the
// UID as its message and, if the pod had no node, the reason Unschedulable. It
// rides on the write that says why the job waits.
const conditionPodIdentified = "PodIdentified"

// Why a job ends, in [Status.Reason].
const (
	// ReasonTimeout means the deadline passed. The message keeps what the job waited for.
	ReasonTimeout = "Timeout"
	// ReasonInvalidPodRef means spec.podRef does not name a pod.
	ReasonInvalidPodRef = "InvalidPodRef"
	// ReasonInvalidSpec means another field is malformed, or was changed after admission.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonMissingPod means the pod does not exist, or went without the job's doing.
	ReasonMissingPod = "MissingPod"
	// ReasonForbidden means a rule refuses the move. A False condition has the rule's code.
	ReasonForbidden = "ForbiddenMigratePod"
	// ReasonMissingReservation means the supplied Reservation does not exist.
	ReasonMissingReservation = "MissingReservation"
	// ReasonReservationExpired means the Reservation expired, or would before the replacement came.
	ReasonReservationExpired = "ReservationExpired"
	// ReasonReservationTerminating means the Reservation is being deleted.
	ReasonReservationTerminating = "ReservationTerminating"
	// ReasonReservationTaken means another pod holds the Reservation.
	ReasonReservationTaken = "ReservationTaken"
	// ReasonReservationUnsuitable means the replacement could not use the Reservation, or not to any gain.
	ReasonReservationUnsuitable = "ReservationUnsuitable"
	// ReasonSameNode means the replacement came back to the node that the pod was to leave.
	ReasonSameNode = "SameNode"
	// ReasonReplacementLost means the replacement went away before it was Ready.
	ReasonReplacementLost = "ReplacementLost"
	// ReasonNoReplacement means the workload shrank or was deleted, so that no replacement is coming.
	ReasonNoReplacement = "NoReplacement"
	// ReasonSurgeInterrupted means a rollout began, or the released pod was adopted, in mid-surge.
	ReasonSurgeInterrupted = "SurgeInterrupted"
	// ReasonDryRun means the job would have started. Its phase is Aborted.
	ReasonDryRun = "DryRun"
	// ReasonJobDeleted means the job was deleted before it ended. Its phase is Aborted.
	ReasonJobDeleted = "JobDeleted"
	// ReasonMovedElsewhere is a success: the replacement is Ready, but not on the reserved node.
	ReasonMovedElsewhere = "MovedElsewhere"
)

// What a running job does or waits for, in [Status.Reason] and in conditions.
const (
	ReasonReserving               = "Reserving"
	ReasonFailedCreateReservation = "FailedCreateReservation"
	ReasonUnschedulable           = "Unschedulable"
	ReasonFailedRead              = "FailedRead"
	ReasonReleasing               = "Releasing"
	ReasonFailedRelease           = "FailedRelease"
	ReasonFailedCleanUp           = "FailedCleanUp" // in events only
	ReasonEvicting                = "Evicting"
	ReasonFailedEvict             = "FailedEvict"
	ReasonEvictComplete           = "EvictComplete"
	ReasonWaitForBind             = "WaitForPodBindReservation"
	ReasonWaitForReady            = "WaitForBoundPodReady"
)

// The codes of the rules that this package adds to those of package evict. They
// appear in an [evict.Decision] and as the reason of a False condition.
const (
	// CodePaused waits while spec.paused is set.
	CodePaused = "Paused"
	// CodeAfter waits for the jobs in [AnnotationAfter].
	CodeAfter = "After"
	// CodePodBusy waits while another job is moving the same pod.
	CodePodBusy = "PodBusy"
	// CodeReservationBusy waits while another job relies on the same Reservation.
	CodeReservationBusy = "ReservationBusy"
	// CodeSiblingMoving waits while another move in the workload could bring this pod's replacement back.
	CodeSiblingMoving = "SiblingMoving"
	// CodeReservationOnSourceNode waits while the pod's own node has a Reservation that the replacement would take.
	CodeReservationOnSourceNode = "ReservationOnSourceNode"
	// CodeTooLittleTime waits while the deadline is too near to finish.
	CodeTooLittleTime = "TooLittleTime"
	// CodeNoNodeFits waits under nodeFit, and refuses a surge, when no other node would take the replacement.
	CodeNoNodeFits = "NoNodeFits"
	// CodeNotRecreated refuses to wait for a replacement that nothing would create.
	CodeNotRecreated = "NotRecreated"
	// CodeEarlierPodUnready waits while a StatefulSet, which starts its pods in order, would not recreate this one.
	CodeEarlierPodUnready = "EarlierPodUnready"
	// CodeNodeUnreachable waits while a StatefulSet's pod could not finish terminating, and so would not be recreated.
	CodeNodeUnreachable = "NodeUnreachable"
	// CodeJobWouldFail refuses to evict a pod whose batch Job could not bear one more failure.
	CodeJobWouldFail = "JobWouldFail"
	// CodePinned refuses to move a pod whose template names a node.
	CodePinned = "Pinned"
	// CodeSchedulerUnsupported refuses to reserve for a scheduler that knows no Reservations.
	CodeSchedulerUnsupported = "SchedulerUnsupported"
	// CodeBlocksOwnReservation refuses when the running pod bars its Reservation from every node that would do.
	CodeBlocksOwnReservation = "BlocksOwnReservation"
	// CodeFitUnknown refuses to evict on a Reservation that cannot be shown to suffice.
	CodeFitUnknown = "FitUnknown"
	// CodeSurgeNotDeployment refuses to surge a pod that no Deployment runs.
	CodeSurgeNotDeployment = "SurgeNotDeployment"
	// CodeSurgeNotAllowed refuses to surge under strategy Recreate, a maxSurge of 0, or [SoftEviction].
	CodeSurgeNotAllowed = "SurgeNotAllowed"
	// CodeSurgeUsedUp waits while the Deployment runs as many extra pods as maxSurge allows.
	CodeSurgeUsedUp = "SurgeUsedUp"
	// CodeReplicasMissing waits to surge while the ReplicaSet cannot even make the pods that it wants.
	CodeReplicasMissing = "ReplicasMissing"
	// CodeSurgeRollout refuses to surge during a rollout.
	CodeSurgeRollout = "SurgeRollout"
	// CodeSurgeVolume refuses to surge a pod with a volume that only one node may mount.
	CodeSurgeVolume = "SurgeVolume"
	// CodeSurgeHashSelected refuses to surge a pod that a Service or a budget selects by pod-template-hash.
	CodeSurgeHashSelected = "SurgeHashSelected"
)
