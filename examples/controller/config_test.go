package main

import (
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
)

func TestShippedConfig(t *testing.T) {
	cfg, err := loadConfig("deploy/config.yaml")
	require.NoError(t, err)
	assert.Equal(t, migration.SurgeFirst, cfg.DefaultJobMode)

	cfg, err = loadConfig("")
	require.NoError(t, err)
	assert.Equal(t, new(migration.Config), cfg)

	_, err = loadConfig("deploy/absent.yaml")
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = loadConfig("deploy/rbac.yaml")
	assert.ErrorContains(t, err, "deploy/rbac.yaml: the file must hold one")
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	const plain = "evictQPS: 2.5\ndryRun: true\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(plain)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"plain":           plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"BOM":             "\ufeff" + plain,
		"UTF-16":          string(wide),
		"empty documents": "---\n# nothing\n---\n" + plain + "---\n",
		"JSON":            `{"evictQPS": "2.5", "dryRun": true}`,
	} {
		cfg, err := parseConfig([]byte(text))
		require.NoError(t, err, name)
		assert.Equal(t, 2.5, cfg.Pace().EvictQPS, name)
		assert.True(t, cfg.DryRun, name)
	}
}

func TestBadConfig(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "holds 0",
		"dryRun: true\n---\ndryRun: false":   "holds 2",
		"dryRun: true\ndryRun: false":        "already defined",
		"dryRuns: true":                      "dryRuns",
		"evictQPS: 0":                        "evictQPS",
		"evictQPS: .inf":                     "no JSON form",
		"- dryRun":                           "line 1",
		"#" + strings.Repeat("x", maxConfig): "larger than 1 MiB",
	} {
		_, err := parseConfig([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}
