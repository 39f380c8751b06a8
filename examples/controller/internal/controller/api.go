package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// A server is the Kubernetes API, as far as the two loops need it.
type server interface {
	// get reads past every cache. It returns nil for an object that does not exist.
	get(context.Context, kube.Key) (kube.Object, error)
	// patch returns the job's new version, or "" if the job had changed or gone.
	patch(context.Context, *migration.Patch) (version string, err error)
	// act returns nil if the action worked.
	act(context.Context, *migration.Action) *migration.Failure
	delete(context.Context, *migration.Job) error
	publish(*migration.Job, []migration.Event)
}

// callTimeout leaves time for a patch and its action within a graceful shutdown.
const callTimeout = 10 * time.Second

// api is the real server.
type api struct {
	client   rest.Interface
	recorder events.EventRecorder
	log      logr.Logger
}

func newAPI(mgr manager.Manager) (*api, error) {
	d, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	return &api{client: d.RESTClient(), recorder: mgr.GetEventRecorder(Name), log: mgr.GetLogger()}, nil
}

// send makes one call, once. Left to itself, client-go would repeat a refused
// eviction for minutes, long after the checks that allowed it.
func (a *api) send(ctx context.Context, call string, r migration.Request) (body []byte, code int, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request := a.client.Verb(r.Method).RequestURI(r.Path).MaxRetries(0).SetHeader("Accept", "application/json")
	if r.Body != nil {
		request.SetHeader("Content-Type", r.ContentType).Body(r.Body)
	}
	result := request.Do(ctx).StatusCode(&code)
	body, _ = result.Raw() // Error has the same error, in the server's words
	if status, ok := errors.AsType[*apierrors.StatusError](result.Error()); ok {
		code = int(status.Status().Code)
	}
	apiCalls.WithLabelValues(call, strconv.Itoa(code)).Inc()
	return body, code, result.Error()
}

func (a *api) get(ctx context.Context, key kube.Key) (kube.Object, error) {
	body, code, err := a.send(ctx, "Get", migration.GetRequest(key))
	if code == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return migration.Decode(body)
}

func (a *api) patch(ctx context.Context, p *migration.Patch) (string, error) {
	body, code, err := a.send(ctx, "PatchJob", p.Request())
	if outdated(code) {
		return "", nil
	}
	var stored metav1.PartialObjectMetadata
	if err == nil {
		err = json.Unmarshal(body, &stored)
	}
	if err != nil {
		return "", fmt.Errorf("patching job %s: %w", p.Job.Name, err)
	}
	return stored.ResourceVersion, nil
}

func outdated(code int) bool { return code == http.StatusConflict || code == http.StatusNotFound }

func (a *api) act(ctx context.Context, action *migration.Action) *migration.Failure {
	_, code, err := a.send(ctx, string(action.Kind), action.Request())
	if err == nil {
		return nil
	}
	message := err.Error()
	if cause, ok := apierrors.StatusCause(err, "DisruptionBudget"); ok { // it names the budget
		message += " " + cause.Message
	}
	a.log.Info("an action failed", "action", action.Kind, "target", action.Target.String(), "code", code, "message", message)
	return &migration.Failure{Action: action.Kind, Code: code, Message: message}
}

// delete removes exactly this version of the job: a later one may have a longer ttl.
func (a *api) delete(ctx context.Context, job *migration.Job) error {
	body, err := json.Marshal(metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: new(types.UID(job.UID)), ResourceVersion: &job.ResourceVersion},
	})
	if err != nil {
		return err
	}
	request := migration.Request{Method: http.MethodDelete, Path: migration.GetRequest(job.Key()).Path, ContentType: "application/json", Body: body}
	if _, code, err := a.send(ctx, "DeleteJob", request); err != nil && !outdated(code) {
		return fmt.Errorf("deleting job %s: %w", job.Name, err)
	}
	return nil
}

func (a *api) publish(job *migration.Job, events []migration.Event) {
	// The recorder merges events of one reason and object, unless the version differs.
	ref := &corev1.ObjectReference{
		APIVersion: migration.APIVersion, Kind: migration.Kind,
		Name: job.Name, UID: types.UID(job.UID), ResourceVersion: job.ResourceVersion,
	}
	for _, e := range events {
		a.record(ref, e)
	}
}

// warn reports an object that cannot be read.
func (a *api) warn(e *entry) {
	a.record(&corev1.ObjectReference{APIVersion: e.APIVersion, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, UID: e.UID},
		migration.Event{Warning: true, Reason: "Unreadable", Message: e.err.Error()})
}

func (a *api) record(ref *corev1.ObjectReference, e migration.Event) {
	a.log.Info(e.Reason, "kind", ref.Kind, "name", ref.Name, "message", e.Message)
	typ := corev1.EventTypeNormal
	if e.Warning {
		typ = corev1.EventTypeWarning
	}
	const longest = 1024 // the server refuses a longer note
	note := strings.ToValidUTF8(e.Message[:min(len(e.Message), longest)], "")
	a.recorder.Eventf(ref, nil, typ, e.Reason, "Migrate", "%s", note)
}
