package migration_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// The rig checks that the bytes of each patch give exactly the job that it promises.
func TestAnyTextStaysTextInAPatch(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[\\"{}\[\],:\x00-\x1f a]+`))
	rapid.Check(t, func(t *rapid.T) {
		r, _ := reserving(t, kube.KindDeployment, `{"metadata": {"annotations": {"podmove/avoid-nodes": "stale", "mine": ""}}}`)
		foreign := kube.Condition{Type: text.Draw(t, "type"), Reason: text.Draw(t, "reason")}
		r.edit(r.job(), `{"status": {"conditions": %s}}`, marshal(t, append([]kube.Condition{foreign}, r.job().Status.Conditions...)))
		message := "x" + text.Draw(t, "message")
		r.put(reservation.MarkUnschedulable(r.room(), message, r.now))
		r.expect("Running Unschedulable", message)
		require.Equal(t, foreign, r.job().Status.Conditions[0])
		require.Contains(t, r.job().Annotations, "mine")
		require.NotContains(t, r.job().Annotations, "podmove/avoid-nodes")
	})
}
