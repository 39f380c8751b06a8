package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// patience bounds every wait. It is reached only by a test that fails.
const patience = 2 * time.Minute

// scratch holds the command that the tests build.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "podmove-e2e"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var buildPodmove = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "-C", "../../podmove", "build", "-ldflags=-s", "-o", scratch, ".").CombinedOutput()
})

// podmoveProgram compiles the command, once.
func podmoveProgram(t *testing.T) string {
	out, err := buildPodmove()
	require.NoError(t, err, "%s", out)
	return filepath.Join(scratch, "podmove")
}

// A plane is the control plane, as its administrator sees it.
type plane struct {
	kubeconfig string
	config     *rest.Config
	client     rest.Interface
	dynamic    dynamic.Interface
	token      string // of the controller's ServiceAccount
	*mirror
}

var installed *plane

// controlPlane installs the manifests on first use, and leaves the cluster with or
// without the Reservation CRD, and with no job. The stand-ins run until the test ends.
func controlPlane(t *testing.T, reservations bool) *plane {
	t.Helper()
	if installed == nil {
		installed = install(t)
	}
	p := *installed
	p.must(t, migration.Request{Method: http.MethodDelete, Path: collection(migration.Kind, "")})
	crd := "testdata/reservation-crd.yaml"
	if dir := os.Getenv("PODMOVE_SAMPLES"); dir != "" {
		crd = filepath.Join(dir, "crds")
	}
	if reservations {
		p.kubectl(t, nil, "apply", "-f", crd)
	} else {
		p.kubectl(t, nil, "delete", "--ignore-not-found", "-f", "testdata/reservation-crd.yaml")
		p.kubectl(t, nil, "apply", "-f", "../deploy/crd.yaml")
	}
	p.awaitDiscovery(t, reservations)

	ctx, stop := context.WithCancel(context.Background())
	var standIns sync.WaitGroup
	t.Cleanup(func() { stop(); standIns.Wait() })
	p.mirror = newMirror(ctx, t, p.dynamic, reservations)
	standIns.Go(func() { p.kubelet(ctx) })
	standIns.Go(func() { p.scheduler(ctx, t) })
	return &p
}

func install(t *testing.T) *plane {
	p := &plane{kubeconfig: os.Getenv("PODMOVE_E2E_KUBECONFIG")}
	if p.kubeconfig == "" {
		t.Skip("needs the control plane that .ci/e2e starts")
	}
	var err error
	p.config, err = clientcmd.BuildConfigFromFlags("", p.kubeconfig)
	require.NoError(t, err)
	p.config.QPS, p.config.WarningHandler = -1, rest.NoWarnings{}
	p.client = discovery.NewDiscoveryClientForConfigOrDie(p.config).RESTClient()
	p.dynamic = dynamic.NewForConfigOrDie(p.config)

	p.kubectl(t, nil, "apply", "-f", "../deploy/crd.yaml")
	p.kubectl(t, nil, "apply", "-k", "../deploy")
	p.awaitDiscovery(t, false)
	// The Deployment's pods must get past the namespace's security standard. They cannot run here.
	eventually(t, "the controller's pods", func() bool {
		body, err := p.send(t.Context(), migration.Request{Method: http.MethodGet, Path: collection(kube.KindPod, "podmove")})
		var list struct{ Items []json.RawMessage }
		return err == nil && json.Unmarshal(body, &list) == nil && len(list.Items) >= 2
	})
	p.must(t, mergePatch(kube.Key{Kind: kube.KindDeployment, Namespace: "podmove", Name: "podmove"}, "", `{"spec":{"replicas":0}}`))
	p.token = strings.TrimSpace(string(p.kubectl(t, nil, "create", "token", "podmove", "--namespace=podmove")))
	return p
}

// awaitDiscovery waits until the server lists the jobs and, only if asked, the Reservations.
func (p *plane) awaitDiscovery(t *testing.T, reservations bool) {
	eventually(t, "the CRDs to be served", func() bool {
		body, err := p.client.Get().AbsPath("/apis").
			SetHeader("Accept", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList").DoRaw(t.Context())
		return err == nil && bytes.Contains(body, []byte(`"podmigrationjobs"`)) &&
			bytes.Contains(body, []byte(`"reservations"`)) == reservations
	})
}

func (p *plane) kubectl(t *testing.T, stdin []byte, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("kubectl", append([]string{"--kubeconfig=" + p.kubeconfig}, args...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "kubectl %v: %s", args, &stderr)
	return out
}

func (p *plane) send(ctx context.Context, r migration.Request) ([]byte, error) {
	request := p.client.Verb(r.Method).RequestURI(r.Path).SetHeader("Accept", "application/json")
	if r.Body != nil {
		request.SetHeader("Content-Type", r.ContentType).Body(r.Body)
	}
	result := request.Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}

func (p *plane) must(t *testing.T, r migration.Request) []byte {
	t.Helper()
	body, err := p.send(context.Background(), r)
	require.NoError(t, err, "%s %s %s", r.Method, r.Path, r.Body)
	return body
}

func collection(kind, namespace string) string {
	return migration.GetRequest(kube.Key{Kind: kind, Namespace: namespace}).Path
}

func post(path string, body []byte) migration.Request {
	return migration.Request{Method: http.MethodPost, Path: path, ContentType: "application/json", Body: body}
}

// mergePatch takes the subresource with its slash, or none.
func mergePatch(key kube.Key, subresource, format string, args ...any) migration.Request {
	return migration.Request{
		Method: http.MethodPatch, Path: migration.GetRequest(key).Path + subresource,
		ContentType: "application/merge-patch+json", Body: fmt.Appendf(nil, format, args...),
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
