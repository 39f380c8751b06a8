package load

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/podmove/podmove/migration"
)

// Config reads one MigrationControllerArgs object, as JSON or YAML.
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
	if doc == nil {
		// The defaults would drop the protections of a file that a failed command emptied.
		return nil, cmp.Or(err, errors.New("the file is empty: write {} for the defaults"))
	}
	trial := reflect.New(reflect.TypeFor[migration.Config]()).Elem()
	text, err := y.convert(doc, shapeOf(trial.Type()))
	if err != nil {
		return nil, y.at(y.failed, err)
	}
	if extra, err := y.next(); err != nil || extra != nil {
		return nil, cmp.Or(err, errors.New("want one MigrationControllerArgs object, found several documents"))
	}
	// A value of the wrong type is reported as in any other file, with its line.
	d := decoder{scanner{data: text}, newRecent()}
	if err := d.value(shapeOf(trial.Type()), trial); err != nil {
		return nil, y.at(y.lineOf(doc, err), err)
	}
	return migration.ParseConfig(text)
}
