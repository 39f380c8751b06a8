// Package affinity decides which nodes a pod may run on by name, labels and
// taints, as the Kubernetes scheduler does, and rewrites node selectors.
//
// Compile once and match many times. [Compile] takes a selector and [ForPod] a
// whole pod; [Matcher.Matches] does not allocate.
//
// A selector is a list of terms, of which a node must match one, and a term is a
// list of requirements, all of which must hold. Three cases are easy to get wrong:
//
//   - No selector at all matches every node.
//   - A term without requirements matches no node, and nor does a selector
//     without terms.
//   - An invalid requirement disables its own term and leaves the others working.
//
// So keeping a pod off a node takes more than appending a requirement, which
// would bring an empty term to life. [ExcludeNodes] and [OnlyNodes] narrow a
// selector by exactly the nodes named, in a form that the API server accepts.
//
// [Untolerated] and [ToleratesCordon] cover taints.
//
// A pointer to a pod or a node must not be nil unless the function's comment says so.
package affinity
