package evict

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration/kube"
)

func TestEveryWordingReadsAsFmtWouldPrintIt(t *testing.T) {
	r := Reason{
		pod: &kube.Pod{ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "web-0"}}, subject: strings.Repeat("100% ", 60),
		count: -3, limit: 40, Until: time.Date(2026, 3, 1, 12, 0, 0, 0, time.FixedZone("", 3600)),
	}
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	literal, found := regexp.MustCompile(`"[^"\n]*%\[\d][^"\n]*"`), 0
	for _, file := range files {
		if file == "decision.go" || strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, text := range literal.FindAllString(string(source), -1) {
			found++
			r.wording = wording(text)
			assert.Equal(t, fmt.Sprintf(text, "shop/web-0", r.subject, r.count, r.limit, kube.At(r.Until)), r.Message())
		}
	}
	assert.Greater(t, found, 40)
}
