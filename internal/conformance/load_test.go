package conformance

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podmove/podmove/internal/load"
	"github.com/podmove/podmove/internal/load/loadtest"
	"github.com/podmove/podmove/migration/cluster"
)

const benchNodes = 5000

func countIf[T any](list []T, ok func(T) bool) (n int) {
	for _, v := range list {
		if ok(v) {
			n++
		}
	}
	return n
}

// The loaders keep every object and return how many pods there were. Kubernetes'
// side reads the few nodes and workloads as pods too, and builds no index.
var loaders = map[string]func(*os.File) (int, error){
	"kubernetes": func(f *os.File) (int, error) {
		data, err := os.ReadFile(f.Name())
		if err != nil {
			return 0, err
		}
		var list corev1.PodList
		err = json.Unmarshal(data, &list)
		return countIf(list.Items, func(p corev1.Pod) bool { return p.Kind == "Pod" }), err
	},
	"kubernetes-streaming": func(f *os.File) (int, error) {
		dec := json.NewDecoder(bufio.NewReader(f))
		for token := json.Token(nil); token != json.Delim('['); {
			var err error
			if token, err = dec.Token(); err != nil {
				return 0, err
			}
		}
		var pods []*corev1.Pod
		for dec.More() {
			pods = append(pods, new(corev1.Pod))
			if err := dec.Decode(pods[len(pods)-1]); err != nil {
				return 0, err
			}
		}
		return countIf(pods, func(p *corev1.Pod) bool { return p.Kind == "Pod" }), nil
	},
	"podmove": func(f *os.File) (pods int, err error) {
		var l load.Loader
		if err := l.Read(f.Name(), f); err != nil {
			return 0, err
		}
		in, err := l.Finish(time.Time{})
		if err != nil {
			return 0, err
		}
		state := cluster.New(in.Objects...)
		for node := range state.Nodes() {
			for range state.PodsOn(node.Name) {
				pods++
			}
		}
		return pods, nil
	},
}

// envLoader makes the test binary a loader: each load has a process of its own,
// since a peak of memory belongs to a process.
const envLoader = "PODMOVE_BENCH_LOADER"

// runLoader prints the number of pods and the peak resident memory in KiB.
func runLoader(name, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	pods, err := loaders[name](f)
	if err != nil {
		return err
	}
	status, err := os.ReadFile("/proc/self/status")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	fmt.Println(pods, peak)
	return err
}

// BenchmarkLoad reads a JSON dump of 150,000 pods from a file. It needs Linux and 4 GiB.
func BenchmarkLoad(b *testing.B) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		b.Skip(err)
	}
	self, err := os.Executable()
	require.NoError(b, err)
	path := filepath.Join(b.TempDir(), "dump.json")
	require.NoError(b, os.WriteFile(path, loadtest.JSON(benchNodes), 0o600))
	for _, name := range []string{"kubernetes", "kubernetes-streaming", "podmove"} {
		b.Run(name, func(b *testing.B) {
			var cpu time.Duration
			var pods, peak int
			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), self, path)
				cmd.Env = append(os.Environ(), envLoader+"="+name)
				out, err := cmd.CombinedOutput()
				require.NoError(b, err, string(out))
				_, err = fmt.Sscan(string(out), &pods, &peak)
				require.NoError(b, err, string(out))
				require.Equal(b, benchNodes*loadtest.Replicas, pods)
				cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(peak)/1024, "peak-MiB")
		})
	}
}
