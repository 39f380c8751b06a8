package migration

import "github.com/podmove/podmove/migration/kube"

// A Request is one call of the Kubernetes API, exactly as it is to be sent.
type Request struct {
	Method      string
	Path        string
	ContentType string
	Body        []byte
}

// GetRequest returns the request that reads an object past any cache, as
// [Observation.Reread] needs.
func GetRequest(key kube.Key) Request { return Request{Method: "GET", Path: pathOf(key, "")} }

func jsonRequest(method, path string, body []byte) Request {
	contentType := "application/json"
	if method == "PATCH" {
		contentType = "application/merge-patch+json"
	}
	return Request{Method: method, Path: path, ContentType: contentType, Body: body}
}
