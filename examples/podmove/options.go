package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// options are the flags of all commands.
type options struct {
	files  []string
	config string
	now    time.Time
	json   bool

	drain    []string
	mode     migration.Mode
	selector *kube.LabelSelector
	pod      kube.Key
	seed     uint64
	faults   bool

	trace, jobs, html string // files to write
	printsObjects     bool   // so the fields that the library does not model must be kept
}

func parseOptions(command string, args []string) (*options, error) {
	o := new(options)
	flags := o.flags(command)
	for {
		if err := flags.Parse(args); err != nil {
			return nil, fmt.Errorf("%s: %w (see podmove help)", command, err)
		}
		if flags.NArg() == 0 {
			break
		}
		// The shell turns -f *.yaml into several words.
		if i := len(args) - flags.NArg(); len(o.files) == 0 || i > 0 && args[i-1] != o.files[len(o.files)-1] {
			return nil, fmt.Errorf("%s: %q follows no flag (see podmove help)", command, flags.Arg(0))
		}
		args = slices.Concat([]string{"-f"}, flags.Args())
	}
	if err := o.check(command); err != nil {
		return nil, fmt.Errorf("%s: %w", command, err)
	}
	o.printsObjects = command == "simulate" && (o.json || o.trace != "")
	return o, nil
}

func (o *options) flags(command string) *flag.FlagSet {
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("f", "", appendOnce(&o.files))
	flags.StringVar(&o.config, "config", "", "")
	flags.Func("now", "", o.setNow)
	flags.Func("o", "", o.setOutput)
	if command == "explain" {
		flags.Func("pod", "", o.setPod)
		return flags
	}
	flags.Func("drain", "", appendOnce(&o.drain))
	flags.Func("mode", "", func(s string) error {
		o.mode = migration.Mode(s)
		return o.mode.Validate()
	})
	flags.StringVar(&o.html, "html", "", "")
	if command == "plan" {
		flags.StringVar(&o.jobs, "jobs", "", "")
		flags.Func("selector", "", func(s string) (err error) {
			o.selector, err = kube.ParseLabelSelector(s)
			return err
		})
		return flags
	}
	flags.Uint64Var(&o.seed, "seed", 0, "")
	flags.BoolVar(&o.faults, "faults", false, "")
	flags.StringVar(&o.trace, "trace", "", "")
	return flags
}

func appendOnce(list *[]string) func(string) error {
	return func(s string) error {
		if !slices.Contains(*list, s) {
			*list = append(*list, s)
		}
		return nil
	}
}

func (o *options) setNow(s string) (err error) {
	if o.now, err = time.Parse(time.RFC3339, s); err != nil || o.now.Year() < 1970 || o.now.Year() > 9000 {
		return errors.New("want a time such as 2026-01-31T09:00:00Z")
	}
	o.now = o.now.UTC()
	return nil
}

func (o *options) setOutput(s string) error {
	if o.json = s == "json"; !o.json {
		return errors.New("the only format is json")
	}
	return nil
}

func (o *options) setPod(s string) error {
	namespace, name, _ := strings.Cut(s, "/")
	if namespace == "" || name == "" {
		return errors.New("want NAMESPACE/NAME")
	}
	o.pod = kube.Key{Kind: kube.KindPod, Namespace: namespace, Name: name}
	return nil
}

func (o *options) check(command string) error {
	switch {
	case len(o.files) == 0:
		return errors.New("-f FILE is missing")
	case command == "explain" && o.pod.Name == "":
		return errors.New("--pod NAMESPACE/NAME is missing")
	case command == "plan" && len(o.drain) == 0:
		return errors.New("--drain NODE is missing")
	case o.mode != "" && len(o.drain) == 0:
		return errors.New("--mode is for the jobs of --drain; jobs in the input follow their spec.mode, or defaultJobMode in --config")
	case o.config == "-" && slices.Contains(o.files, "-"):
		return errors.New("-f and --config cannot both read standard input")
	}
	used := append(slices.Clone(o.files), o.config)
	for _, path := range []string{o.trace, o.jobs, o.html} {
		switch {
		case path == "":
		case path == "-":
			return errors.New("--trace, --jobs and --html need the name of a file, not -")
		case slices.ContainsFunc(used, func(other string) bool { return overwrites(path, other) }):
			return fmt.Errorf("%s is named twice, and would be overwritten", path)
		}
		used = append(used, path)
	}
	return nil
}

func overwrites(path, other string) bool {
	a, errA := os.Stat(path)
	b, errB := os.Stat(other)
	if errA != nil || errB != nil {
		return filepath.Clean(path) == filepath.Clean(other)
	}
	return a.Mode().IsRegular() && os.SameFile(a, b)
}
