package migration

import (
	"encoding/json"

	"github.com/podmove/podmove/migration/kube"
)

// A Request is one call of the Kubernetes API, exactly as it is to be sent.
type Request struct {
	Method      string
	Path        string
	ContentType string
	Body        []byte
}

// Get returns the request that reads an object past any cache, as
// [Observation.Reread] needs.
func Get(key kube.Key) Request { return Request{Method: "GET", Path: pathOf(key)} }

func jsonRequest[Body any](method, path string, body Body) Request {
	contentType := "application/json"
	if method == "PATCH" {
		contentType = "application/merge-patch+json"
	}
	return Request{Method: method, Path: path, ContentType: contentType, Body: encode(body)}
}

// encode is for this package's own types, which hold nothing that JSON cannot.
// Were it to fail all the same, the empty body would be refused by the server.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}

// metaPatch is the metadata of a merge patch. With a UID or a resourceVersion in
// it, the server applies the patch to that object or version only.
type metaPatch struct {
	UID             string                 `json:"uid,omitempty"`
	ResourceVersion string                 `json:"resourceVersion,omitempty"`
	Labels          map[string]*string     `json:"labels,omitempty"`
	Annotations     map[string]*string     `json:"annotations,omitempty"`
	OwnerReferences *[]kube.OwnerReference `json:"ownerReferences,omitempty"`
	Finalizers      *[]string              `json:"finalizers,omitempty"`
}
