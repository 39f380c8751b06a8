# The same file works for `podmove --config`. An unknown key is an error.
apiVersion: descheduler/v1alpha2
kind: MigrationControllerArgs
# For jobs that name no mode. SurgeFirst works with any scheduler;
# ReservationFirst, the default, needs Koordinator's.
defaultJobMode: SurgeFirst
# How many jobs are stepped at once. The default of 1 makes them queue for each API call.
maxConcurrentReconciles: 8
