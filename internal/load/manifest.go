package load

import (
	"encoding/json"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/podmove/podmove/migration/kube"
)

// WriteYAML writes o as one YAML document, under its JSON names.
func WriteYAML(w io.Writer, o kube.Object) error {
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	// The encoder quotes each string that kubectl would take for something else, such as "no".
	var tree any
	if err := yaml.Unmarshal(text, &tree); err != nil {
		return err
	}
	e := yaml.NewEncoder(w)
	e.SetIndent(2)
	return errors.Join(e.Encode(tree), e.Close())
}
