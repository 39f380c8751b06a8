package kube_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/podmove/podmove/migration/kube"
)

func ExamplePod_Requests() {
	var pod kube.Pod
	err := json.Unmarshal([]byte(`{"spec": {
		"initContainers": [{"name": "migrate", "resources": {"requests": {"cpu": "2"}}}],
		"containers": [
			{"name": "web", "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}},
			{"name": "log", "resources": {"requests": {"cpu": "100m", "memory": "512Mi"}}}
		]}}`), &pod)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pod.Requests())
	// Output: map[cpu:2 memory:1536Mi]
}

func ExampleParseLabelSelector() {
	selector, err := kube.ParseLabelSelector("app=web,tier notin (canary)")
	fmt.Println(selector.Matches(map[string]string{"app": "web"}), err)
	// Output: true <nil>
}
