package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/podmove/podmove/migration"
)

// maxConfig is also the most that a ConfigMap holds.
const maxConfig = 1 << 20

// loadConfig reads the configuration file. No path means the defaults.
func loadConfig(path string) (*migration.Config, error) {
	if path == "" {
		return new(migration.Config), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxConfig+1))
	if err != nil {
		return nil, err
	}
	cfg, err := parseConfig(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cfg, nil
}

func parseConfig(data []byte) (*migration.Config, error) {
	if len(data) > maxConfig {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	var found []map[string]any
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document map[string]any
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if document != nil {
			found = append(found, document)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("the file must hold one MigrationControllerArgs object, and holds %d", len(found))
	}
	data, err := json.Marshal(found[0])
	if err != nil {
		return nil, fmt.Errorf("a key or a value has no JSON form, so quote it: %w", err)
	}
	return migration.ParseConfig(data)
}
