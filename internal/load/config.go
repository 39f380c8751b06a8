package load

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/podmove/podmove/migration"
)

// Config reads one MigrationControllerArgs object, as JSON or YAML. An empty
// file gives the defaults.
func Config(name string, r io.Reader) (*migration.Config, error) {
	config, err := readConfig(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return config, nil
}

func readConfig(r io.Reader) (*migration.Config, error) {
	y := newYAMLStream(openText(r), 0)
	doc, err := y.next()
	if err != nil {
		return nil, err
	}
	text := []byte("{}")
	if doc != nil {
		if text, err = y.convert(doc, shapeOf(reflect.TypeFor[migration.Config]())); err != nil {
			return nil, y.at(y.failed, err)
		}
		if extra, err := y.next(); err != nil || extra != nil {
			return nil, cmp.Or(err, errors.New("want one MigrationControllerArgs object, found several documents"))
		}
	}
	return migration.ParseConfig(text)
}
