package main

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/podmove/podmove/internal/load"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// A session is a command with its files read.
type session struct {
	*console
	*options
	input *load.Input
	cfg   *migration.Config
}

func (c *console) open(o *options) (*session, error) {
	s := &session{console: c, options: o, cfg: new(migration.Config)}
	if o.config != "" {
		err := c.read(o.config, func(name string, r io.Reader) (err error) {
			s.cfg, err = load.Config(name, r)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	loader := load.Loader{KeepText: o.printsObjects}
	for _, path := range o.files {
		if err := c.read(path, loader.Read); err != nil {
			return nil, err
		}
	}
	var err error
	if s.input, err = loader.Finish(o.now); err != nil {
		return nil, err
	}
	s.noteInput()
	if len(s.input.Objects) == 0 {
		return nil, fmt.Errorf("%s: found no Kubernetes object that podmove uses", some(o.files, 5))
	}
	return s, nil
}

func (c *console) read(path string, use func(name string, r io.Reader) error) error {
	if path == "-" {
		return use("standard input", &metered{Reader: c.in, name: "standard input", progress: c.progress})
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > load.MaxFile {
		return fmt.Errorf("%s: %w", path, load.ErrLargeFile)
	}
	var r io.Reader = f
	if strings.HasSuffix(path, ".gz") {
		if r, err = gzip.NewReader(f); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return use(path, &metered{Reader: r, name: path, progress: c.progress})
}

// A metered reader shows how far it has come.
type metered struct {
	io.Reader
	name     string
	progress *progress
	total    int64
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.total += int64(n)
	m.progress.update(func() string { return fmt.Sprintf("reading %s: %s MiB", m.name, grouped(int(m.total>>20))) })
	return n, err
}

// storedJobs are the jobs in the input.
func (s *session) storedJobs() (jobs []*migration.Job) {
	for _, o := range s.input.Objects {
		if job, ok := o.(*migration.Job); ok {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func podName(p *kube.Pod) string { return p.Namespace + "/" + p.Name }

func printJSON[T explanation | planJSON](w io.Writer, v T) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(v)
}

// writeFile creates a file from what write gives. The writer keeps its first
// error, so write need not look at each.
func writeFile(path string, write func(*bufio.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 64<<10)
	if err := write(w); err != nil {
		return errors.Join(err, f.Close())
	}
	return errors.Join(w.Flush(), f.Close())
}
