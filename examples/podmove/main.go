// Podmove plans, explains and simulates moves of Kubernetes pods. It reads files
// that kubectl printed or people typed, and never talks to a cluster.
//
//	podmove                     a narrated migration on a built-in cluster
//	podmove simulate -f FILE... run the jobs in the files, or a drain
//	podmove explain  -f FILE... say whether one pod may move, and where to
//	podmove plan     -f FILE... say what a drain would move, and what would block it
//
// Run "podmove help" for the flags. The exit status is 0 when all that was asked
// for succeeded or is allowed, 1 when something failed, waits or is blocked, and
// 2 for bad input or usage.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

const help = `podmove plans, explains and simulates moves of Kubernetes pods, from files alone.

Usage:
  podmove                     a narrated migration on a built-in cluster
  podmove simulate -f FILE... [--drain NODE]... [--mode M] [--seed N] [--faults] [--trace FILE] [--html FILE]
  podmove explain  -f FILE... --pod NAMESPACE/NAME
  podmove plan     -f FILE... (--drain NODE)... [--selector LABELS] [--mode M] [--jobs FILE] [--html FILE]
  all three: [--config FILE] [--now RFC3339] [-o json]

Flags:
  -f FILE            objects as JSON or YAML; repeats; - is standard input; FILE.gz is unpacked
  --drain NODE       cordon this node and move its pods; repeats
  --selector LABELS  move only the pods that match, such as app=web,tier!=db
  --mode M           SurgeFirst, ReservationFirst or EvictDirectly for every move of the drain
                     (default: the safest that works for each pod)
  --pod NS/NAME      the pod to explain
  --faults           inject crashes, stale caches, API errors and other faults
  --seed N           decides the faults; a seed replays byte for byte
  --trace FILE       write each change to the stored objects as a line of JSON
  --jobs FILE        write the plan as PodMigrationJob manifests for kubectl create -f
  --html FILE        write one self-contained page
  --config FILE      a MigrationControllerArgs object
  --now RFC3339      the time (default: the newest creationTimestamp in the input)
  -o json            print JSON instead of text

Exit status: 0 all succeeded or is allowed; 1 something failed, waits or is blocked; 2 bad input or usage.

To get the input from a cluster:
  kubectl get -A -o json nodes,ns,pods,deploy,rs,sts,ds,jobs,svc,pdb,pv,pvc,csinodes,priorityclasses > cluster.json
`

// An exit is an exit status.
type exit int

const (
	exitDone exit = iota
	exitHeldUp
	exitBadInput
)

func exitFor(done bool) exit {
	if done {
		return exitDone
	}
	return exitHeldUp
}

// A console is what a command has of the process around it.
type console struct {
	in       io.Reader
	out, err printer
	progress *progress
}

func main() { os.Exit(int(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))) }

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) exit {
	c := &console{
		in:       stdin,
		out:      printer{bufio.NewWriterSize(stdout, 64<<10), isTerminal(stdout) && os.Getenv("NO_COLOR") == ""},
		err:      printer{Writer: bufio.NewWriter(stderr)},
		progress: newProgress(stderr, isTerminal(stderr), time.Now),
	}
	status, err := c.dispatch(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(c.out, help)
		status, err = exitDone, nil
	}
	c.progress.clear()
	if err = errors.Join(err, c.out.Flush()); err != nil {
		c.note("%v", err)
		return exitBadInput
	}
	return status
}

func (c *console) dispatch(args []string) (exit, error) {
	if len(args) == 0 {
		return c.demo()
	}
	var command func(*session) (exit, error)
	switch args[0] {
	case "simulate":
		command = (*session).simulate
	case "explain":
		command = (*session).explain
	case "plan":
		command = (*session).plan
	case "help", "-h", "-help", "--help":
		return exitDone, flag.ErrHelp
	default:
		return exitBadInput, fmt.Errorf("%q is not a command: use simulate, explain, plan or help", args[0])
	}
	o, err := parseOptions(args[0], args[1:])
	if err != nil {
		return exitBadInput, err
	}
	s, err := c.open(o)
	if err != nil {
		return exitBadInput, err
	}
	return command(s)
}

// note writes to standard error. Each line of a message is marked as ours.
func (c *console) note(format string, args ...any) {
	c.progress.clear()
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		c.err.line(normal, "podmove: %s", line)
	}
	c.err.Flush()
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
