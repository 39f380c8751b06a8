package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/podmove/podmove/migration"
)

// A call is one request of the controller's, with the server's answer.
type call struct {
	at           time.Time // when it left the controller
	method, path string
	body         []byte
	code         int
	warnings     []string
}

func (c call) event() bool  { return strings.Contains(c.path, "/events") }
func (c call) lease() bool  { return strings.Contains(c.path, "/leases") }
func (c call) evicts() bool { return strings.HasSuffix(c.path, "/eviction") }

// reads reports whether the call is a live read of one object.
func (c call) reads() bool {
	return c.method == http.MethodGet && !c.lease() &&
		slices.ContainsFunc([]string{"/pods/", "/nodes/", "/reservations/", "/replicasets/"}, func(s string) bool { return strings.Contains(c.path, s) })
}

// statusOf is the status that a call writes to a job, if it does.
func statusOf(c call) migration.Status {
	var job migration.Job
	if !strings.HasSuffix(c.path, "/status") || json.Unmarshal(c.body, &job) != nil {
		return migration.Status{}
	}
	return job.Status
}

// writes reports whether the call is a write that a migration made.
func (c call) writes() bool { return c.method != http.MethodGet && !c.event() && !c.lease() }

// A process is the controller program, running under its own ServiceAccount. It
// reaches the API server through a proxy that records its calls.
type process struct {
	cmd             *exec.Cmd
	exited          chan struct{}
	health, metrics string

	mu    sync.Mutex
	calls []call
}

// launch says how to start a process.
type launch struct {
	config string
	args   []string
	// fatal, if set, is asked about each write that the server has accepted. If it
	// says so, the process is killed before it hears the answer.
	fatal func(call) bool
}

// start runs the controller until the test ends, and then checks its manners.
func (p *plane) start(t *testing.T, l launch) *process {
	t.Helper()
	program, dir := os.Getenv("PODMOVE_E2E_CONTROLLER"), t.TempDir()
	c := &process{exited: make(chan struct{}), health: freeAddress(t), metrics: freeAddress(t)}
	proxy := p.proxy(t, c, l.fatal)
	write := func(name string, data []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	ca := write("ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}))
	kubeconfig := write("kubeconfig", fmt.Appendf(nil, `
clusters: [{name: e2e, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: podmove, user: {token: %q}}]
contexts: [{name: e2e, context: {cluster: e2e, user: podmove}}]
current-context: e2e`, proxy.URL, ca, p.token))

	var output bytes.Buffer
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cmd = exec.Command(program, append([]string{
		"--kubeconfig=" + kubeconfig, "--config=" + write("config.yaml", []byte(l.config)),
		"--health-address=" + c.health, "--metrics-address=" + c.metrics,
	}, l.args...)...)
	c.cmd.Stderr = &output
	require.NoError(t, c.cmd.Start())
	go func() {
		_ = c.cmd.Wait() // ProcessState has the outcome
		close(c.exited)
	}()
	t.Cleanup(func() {
		if c.running() {
			c.stop(t)
		}
		proxy.CloseClientConnections()
		proxy.Close()
		c.checkManners(t)
		assert.NotContains(t, output.String(), "panic")
		if t.Failed() {
			t.Logf("the controller's log ends:\n%s", output.Bytes()[max(output.Len()-6000, 0):])
		}
	})
	return c
}

func (p *plane) proxy(t *testing.T, c *process, fatal func(call) bool) *httptest.Server {
	target, err := url.Parse(p.config.Host)
	require.NoError(t, err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(p.config)) // the controller brings its token
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		this := call{at: time.Now(), method: r.Method, path: r.URL.Path}
		this.body, _ = io.ReadAll(r.Body) // short only if the controller was killed
		r.Body = io.NopCloser(bytes.NewReader(this.body))
		if this.writes() { // it goes through, and is recorded, even if the controller dies now
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), patience)
			defer cancel()
			r = r.WithContext(ctx)
		}
		(&httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
			Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
			ModifyResponse: func(answer *http.Response) error {
				this.code, this.warnings = answer.StatusCode, answer.Header.Values("Warning")
				c.mu.Lock()
				c.calls = append(c.calls, this)
				c.mu.Unlock()
				if fatal != nil && this.writes() && this.code < 300 && fatal(this) {
					c.kill()
				}
				return nil
			},
		}).ServeHTTP(w, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	return server
}

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	return l.Addr().String()
}

// checkManners holds for every test: the RBAC rules suffice, nothing is written
// back whole, and the server knows every field that is sent.
func (c *process) checkManners(t *testing.T) {
	for _, call := range c.made(func(call) bool { return true }) {
		if !assert.NotEqual(t, http.StatusForbidden, call.code, "%s %s", call.method, call.path) {
			return
		}
		if call.writes() {
			assert.NotEqual(t, http.MethodPut, call.method, call.path)
			assert.NotContains(t, strings.Join(call.warnings, " "), "unknown field", "%s %s", call.method, call.path)
		}
	}
}

// made lists the calls so far that match.
func (c *process) made(match func(call) bool) []call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.calls), func(c call) bool { return !match(c) })
}

// leads reports whether the process has begun to watch the jobs.
func (c *process) leads() bool {
	return len(c.made(func(c call) bool { return strings.HasSuffix(c.path, "/podmigrationjobs") })) > 0
}

func (c *process) running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return true
	}
}

func (c *process) kill() {
	_ = c.cmd.Process.Kill() // it may have died already
	<-c.exited
}

// stop ends the process as a kubelet would, and expects a clean exit.
func (c *process) stop(t *testing.T) {
	t.Helper()
	assert.NoError(t, c.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-c.exited:
		assert.Equal(t, 0, c.cmd.ProcessState.ExitCode(), "exit status after SIGTERM")
	case <-time.After(patience):
		t.Error("the controller ignores SIGTERM")
		c.kill()
	}
}

// fetch returns a page that the process serves, or "" for any status but 200.
func fetch(address, path string) string {
	answer, err := http.Get("http://" + address + path)
	if err != nil {
		return ""
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil || answer.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

// awaitReady waits until the process leads and has listed the cluster.
func (c *process) awaitReady(t *testing.T) {
	t.Helper()
	eventually(t, "the controller to be ready", func() bool {
		require.True(t, c.running(), "the controller has exited")
		return c.leads() && fetch(c.health, "/readyz") != ""
	})
}
