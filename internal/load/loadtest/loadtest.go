// Package loadtest writes cluster dumps for benchmarks. They are text from the
// start, since much of a real dump is fields that the library does not model.
package loadtest

import (
	"bytes"
	"fmt"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podmove/podmove/internal/apidefaults"
)

// Replicas is the size of each Deployment, and the number of pods on each node.
const Replicas = 30

// JSON returns a List without white space: n nodes named node-0 and so on, and n
// Deployments. Pod p is ns-W/app-W-5d8f7-P of Deployment W = p/30, with W taken
// modulo 50 for the namespace, and runs on node p%n.
func JSON(n int) []byte {
	b := bytes.NewBuffer(make([]byte, 0, n*(Replicas+2)*3100))
	b.WriteString(`{"apiVersion":"v1","items":[`)
	for item := range items(n) {
		b.WriteString(item + ",")
	}
	b.Truncate(b.Len() - 1)
	b.WriteString(`],"kind":"List"}`)
	return b.Bytes()
}

// YAML returns the same List laid out as kubectl prints it.
func YAML(n int) ([]byte, error) {
	b := bytes.NewBufferString("apiVersion: v1\nitems:\n")
	for item := range items(n) {
		var tree any
		if err := yaml.Unmarshal([]byte(item), &tree); err != nil {
			return nil, err
		}
		e := yaml.NewEncoder(b)
		e.SetIndent(2)
		e.CompactSeqIndent()
		if err := e.Encode([]any{tree}); err != nil {
			return nil, err
		}
	}
	b.WriteString("kind: List\n")
	return b.Bytes(), nil
}

func items(n int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range n {
			if !yield(node(i)) || !yield(deployment(i)) || !yield(replicaSet(i)) {
				return
			}
		}
		for p := range n * Replicas {
			if !yield(pod(p, p%n)) {
				return
			}
		}
	}
}

const created = `"2026-01-01T00:00:00Z"`

func identity(name string) string {
	return fmt.Sprintf(`"name":%q,"uid":%q,"resourceVersion":"1","creationTimestamp":%s`, name, apidefaults.UID(name), created)
}

func owner(kind, name string) string {
	return fmt.Sprintf(`"ownerReferences":[{"apiVersion":"apps/v1","blockOwnerDeletion":true,"controller":true,"kind":%q,"name":%q,"uid":%q}]`,
		kind, name, apidefaults.UID(name))
}

func node(i int) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Node","metadata":{%s,"labels":{"kubernetes.io/hostname":"node-%d","topology.kubernetes.io/zone":"z%d"}},`+
		`"status":{"allocatable":{"cpu":"32","memory":"128Gi","pods":"110"},"conditions":[{"type":"Ready","status":"True"}]}}`,
		identity(fmt.Sprint("node-", i)), i, i%3)
}

func deployment(w int) string {
	return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{%s,"namespace":"ns-%d"},`+
		`"spec":{"replicas":%d,"selector":{"matchLabels":{"app":"app-%d"}}}}`, identity(fmt.Sprint("app-", w)), w%50, Replicas, w)
}

func replicaSet(w int) string {
	app := fmt.Sprint("app-", w)
	return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"ReplicaSet","metadata":{%s,"namespace":"ns-%d",%s},`+
		`"spec":{"replicas":%d,"selector":{"matchLabels":{"app":%q,"pod-template-hash":"5d8f7"}}}}`,
		identity(app+"-5d8f7"), w%50, owner("Deployment", app), Replicas, app)
}

func pod(p, node int) string {
	w := p / Replicas
	app := fmt.Sprint("app-", w)
	return fmt.Sprintf(podText, identity(fmt.Sprint(app, "-5d8f7-", p)), w%50, owner("ReplicaSet", app+"-5d8f7"), app, node, p)
}

var podText = strings.NewReplacer("\n", "", "\t", "").Replace(`{"apiVersion":"v1","kind":"Pod",
"metadata":{%[1]s,"namespace":"ns-%[2]d","generateName":"%[4]s-5d8f7-",%[3]s,
	"annotations":{"prometheus.io/port":"9090","example.com/started":"%[6]d"},
	"labels":{"app":"%[4]s","pod-template-hash":"5d8f7","team":"team-%[2]d","tier":"backend","env":"production",
		"track":"stable","version":"1.4.2","part-of":"shop","managed-by":"helm","component":"server"}},
"spec":{"nodeName":"node-%[5]d","schedulerName":"koord-scheduler","priority":0,"restartPolicy":"Always","terminationGracePeriodSeconds":30,
	"containers":[
		{"name":"server","image":"example.com/%[4]s:1.4.2",
			"env":[{"name":"APP","value":"%[4]s"},{"name":"PORT","value":"8080"},{"name":"LOG_LEVEL","value":"info"},
				{"name":"REGION","value":"west"},{"name":"CACHE_SIZE","value":"4096"},{"name":"TIMEOUT","value":"30s"},
				{"name":"DATABASE","value":"db.shop.svc:5432"},{"name":"POD","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}],
			"ports":[{"name":"http","containerPort":8080,"protocol":"TCP"}],
			"resources":{"requests":{"cpu":"500m","memory":"1Gi"},"limits":{"cpu":"1","memory":"2Gi"}},
			"volumeMounts":[{"name":"config","mountPath":"/etc/app"},{"name":"keys","mountPath":"/etc/keys"}]},
		{"name":"proxy","image":"example.com/proxy:2.0",
			"env":[{"name":"UPSTREAM","value":"localhost:8080"},{"name":"WORKERS","value":"2"},{"name":"LOG_LEVEL","value":"warn"}],
			"ports":[{"name":"metrics","containerPort":9090,"protocol":"TCP"}],
			"resources":{"requests":{"cpu":"100m","memory":"128Mi"},"limits":{"cpu":"200m","memory":"256Mi"}}}],
	"tolerations":[{"key":"node.kubernetes.io/not-ready","operator":"Exists","effect":"NoExecute","tolerationSeconds":300},
		{"key":"node.kubernetes.io/unreachable","operator":"Exists","effect":"NoExecute","tolerationSeconds":300}],
	"volumes":[{"name":"config","configMap":{"name":"%[4]s"}},{"name":"keys","secret":{"secretName":"%[4]s"}},
		{"name":"token","projected":{"sources":[{"serviceAccountToken":{"path":"token","expirationSeconds":3607}}]}}]},
"status":{"phase":"Running","qosClass":"Burstable","startTime":` + created + `,
	"conditions":[{"type":"Initialized","status":"True","lastProbeTime":null,"lastTransitionTime":` + created + `},
		{"type":"Ready","status":"True","lastProbeTime":null,"lastTransitionTime":` + created + `},
		{"type":"ContainersReady","status":"True","lastProbeTime":null,"lastTransitionTime":` + created + `},
		{"type":"PodScheduled","status":"True","lastProbeTime":null,"lastTransitionTime":` + created + `}]}}`)
