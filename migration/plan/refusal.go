package plan

import (
	"slices"
	"strings"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
)

// refusals tells why each of some ways is refused. Reasons that all of them give
// are told alone; if there are none, each reason follows the modes that it rules out.
func refusals(ways []way) (evict.Code, string) {
	last := ways[len(ways)-1].refusal
	common := evict.Decision{Reasons: slices.Clone(last.Reasons)}
	for _, w := range ways {
		common.Reasons = slices.DeleteFunc(common.Reasons, func(r evict.Reason) bool {
			return !slices.ContainsFunc(w.refusal.Reasons, func(other evict.Reason) bool { return other.Code == r.Code })
		})
	}
	if len(common.Reasons) > 0 {
		return common.First().Code, strings.Join(messages(common), "; ")
	}
	var texts []string
	modes := map[string][]string{}
	for _, w := range ways {
		if w.inapplicable() { // the other reasons are moot
			w.refusal.Reasons = slices.DeleteFunc(slices.Clone(w.refusal.Reasons), func(r evict.Reason) bool { return !notMeantFor(r) })
		}
		for _, text := range messages(w.refusal) {
			if modes[text] == nil {
				texts = append(texts, text)
			}
			modes[text] = append(modes[text], string(w.mode))
		}
	}
	for i, text := range texts {
		texts[i] = "not by " + strings.Join(modes[text], " or ") + ", since " + text
	}
	return last.First().Code, strings.Join(texts, "; ")
}

// messages words a decision's reasons, the strictest first.
func messages(d evict.Decision) (texts []string) {
	for _, r := range slices.SortedStableFunc(slices.Values(d.Reasons), func(a, b evict.Reason) int { return int(b.Verdict) - int(a.Verdict) }) {
		texts = append(texts, withoutModes(r.Message()))
	}
	return texts
}

// aboutModes reports whether a piece of advice is to change the mode, in whatever words.
func aboutModes(advice string) bool {
	return strings.HasSuffix(advice, " mode") ||
		slices.ContainsFunc(safestFirst, func(mode migration.Mode) bool { return strings.Contains(advice, string(mode)) })
}

// withoutModes takes the advice to use another mode out of a message of the form
// "problem: this, that, or the other". A rule gives it without knowing what the
// other rules say to that mode.
func withoutModes(message string) string {
	at := strings.LastIndex(message, ": ")
	if at < 0 {
		return message
	}
	problem, parts := message[:at], strings.Split(message[at+len(": "):], ", ")
	var kept []string
	for _, part := range parts {
		if !aboutModes(part) {
			kept = append(kept, strings.TrimPrefix(part, "or "))
		}
	}
	switch n := len(kept); n {
	case len(parts):
		return message
	case 0:
		return problem
	case 1:
		return problem + ": " + kept[0]
	default:
		return problem + ": " + strings.Join(kept[:n-1], ", ") + ", or " + kept[n-1]
	}
}

// otherMode returns the safest mode that would move m if it were asked for, or "".
func (p *planner) otherMode(m *mover) migration.Mode {
	if slices.ContainsFunc(m.ways, way.spent) {
		return "" // the other modes have not been rehearsed
	}
	for _, mode := range safestFirst {
		// Only an eviction does more when it is asked for by name.
		if mode == p.opts.Mode || p.opts.Mode == "" && (mode != migration.EvictDirectly || m.blocked.Code != migration.CodeFitUnknown) {
			continue
		}
		w := p.newWay(m.pod, mode)
		if i := slices.IndexFunc(m.ways, func(tried way) bool { return tried.mode == mode }); i >= 0 {
			w = m.ways[i]
		}
		asked := *p
		asked.opts.Mode, asked.ailing = mode, nil
		if asked.open(m, &w) && (!m.recreated() && !p.cfg.NodeFit || asked.hasNode(m, &w)) {
			return mode
		}
	}
	return ""
}

// hasNode reports whether a node would take m's replacement now.
func (p *planner) hasNode(m *mover, w *way) bool {
	q := p.question(m, w)
	if _, known := p.found[q]; !known {
		if p.found[q] = false; !p.hopeless(m) && p.wayBack(m, w.reserves) == nil {
			for range p.hostsFor(p.fit(m, w.mode), w.mode) {
				p.found[q] = true
				break
			}
		}
	}
	return p.found[q]
}
