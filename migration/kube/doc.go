// Package kube holds the Kubernetes objects that a migration depends on, as plain
// structs that link nothing but the standard library.
//
// Field and JSON names are Kubernetes' own, so what the API server sends decodes
// with encoding/json. Only the fields that bear on eviction and placement are
// there. A container has no environment, for one, so none can leak. For the same
// reason, never write one of these objects back to a cluster: send a patch.
//
// The methods answer the questions that Kubernetes answers in its own code: what
// a pod requests, whether a selector matches, what a percentage comes to. None
// changes its receiver. Objects travel as pointers and share their maps and
// slices, so treat them as immutable once handed over. A pointer must not be nil
// unless the method's comment says so.
package kube
