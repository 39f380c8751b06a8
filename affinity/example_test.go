package affinity_test

import (
	"fmt"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
)

func ExampleExcludeNodes() {
	ssd := &kube.NodeSelector{Terms: []kube.NodeSelectorTerm{{
		MatchExpressions: []kube.NodeSelectorRequirement{{Key: "disk", Operator: "In", Values: []string{"ssd"}}},
	}}}

	elsewhere, err := affinity.Compile(affinity.ExcludeNodes(ssd, "node-a"))
	if err != nil {
		panic(err)
	}
	fmt.Println(elsewhere.MatchesLabels("node-a", map[string]string{"disk": "ssd"}))
	fmt.Println(elsewhere.MatchesLabels("node-b", map[string]string{"disk": "ssd"}))
	fmt.Println(elsewhere.MatchesLabels("node-c", map[string]string{"disk": "hdd"}))
	// Output:
	// false
	// true
	// false
}

func ExampleCompile_invalidTerm() {
	m, err := affinity.Compile(&kube.NodeSelector{Terms: []kube.NodeSelectorTerm{
		{MatchExpressions: []kube.NodeSelectorRequirement{{Key: "cores", Operator: "Gt", Values: []string{"many"}}}},
		{MatchExpressions: []kube.NodeSelectorRequirement{{Key: "gpu", Operator: "Exists"}}},
	}})
	fmt.Println(err)
	fmt.Println(m.MatchesLabels("node-a", map[string]string{"gpu": "a100"}))
	// Output:
	// nodeSelectorTerms[0].matchExpressions[0].values[0]: Gt takes an integer, not "many"
	// true
}

func ExampleUntolerated() {
	taints := []kube.Taint{{Key: "spot", Effect: "PreferNoSchedule"}, {Key: "gpu", Effect: "NoSchedule"}}
	fmt.Println(affinity.Untolerated(nil, taints).Key)
	fmt.Println(affinity.Untolerated([]kube.Toleration{{Key: "gpu", Operator: "Exists"}}, taints) == nil)
	// Output:
	// gpu
	// true
}
