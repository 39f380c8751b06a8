package plan

import (
	"cmp"
	"slices"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
)

// A pod that others must be near decides where they go too. So it looks ahead, and
// goes where most of them can follow.

const (
	maxFollowers = 16     // that one pod looks out for
	leadEffort   = 20_000 // trial moves for one pass
)

// followers lists the movers without a place that must be near m, or near one of those.
func (m *mover) followers() []*mover {
	if len(m.class.draws) == 0 {
		return nil
	}
	list := []*mover{m}
	for i := 0; i < len(list); i++ {
		for _, t := range list[i].class.draws {
			for _, f := range t.drawn {
				if f.placed() || slices.Contains(list, f) {
					continue
				}
				if list = append(list, f); len(list) > maxFollowers {
					return list[1:]
				}
			}
		}
	}
	return list[1:]
}

// lead returns h, unless more of m's followers would find a node with m on another host.
func (p *planner) lead(m *mover, mode migration.Mode, h *host) *host {
	followers := m.followers()
	if len(followers) == 0 || p.trials >= leadEffort {
		return h
	}
	left := p.leftBehind(m, h, followers)
	if len(left) == 0 {
		return h
	}
	for _, other := range p.roomiest(m, mode, left[0]) {
		if fewer := p.leftBehind(m, other, followers); len(fewer) < len(left) {
			if h, left = other, fewer; len(left) == 0 {
				break
			}
		}
	}
	return h
}

// roomiest returns a sample of m's hosts: first those that lack only m to take the follower.
func (p *planner) roomiest(m *mover, mode migration.Mode, follower *mover) []*host {
	hosts := slices.Collect(p.hostsFor(p.fit(m, mode), mode))
	p.trials += len(hosts) / sample
	slices.SortStableFunc(hosts, func(a, b *host) int { return cmp.Compare(p.room.spare(b, m.class), p.room.spare(a, m.class)) })
	var suits, others []*host
	fit := p.fit(follower, migration.EvictDirectly)
	for _, h := range hosts {
		if fit.On(h.node.Name).Rule() != cluster.RulePodAffinity {
			others = append(others, h)
		} else if suits = append(suits, h); len(suits) == sample {
			break
		}
	}
	return append(suits, others...)[:min(len(hosts), sample)]
}

// leftBehind returns the followers that may move, but find no node once m is on h.
func (p *planner) leftBehind(m *mover, h *host, followers []*mover) (left []*mover) {
	p.trials += 1 + len(followers)
	p.try(func() {
		p.put(m, h.node, nil)
		for _, f := range followers {
			w := p.lastOpen(f)
			if w == nil || !f.recreated() {
				continue
			}
			if node := p.fit(f, w.mode).Best(); node != nil {
				p.put(f, node, nil)
			} else {
				left = append(left, f)
			}
		}
	})
	return left
}

// strayLeader returns a mover that m must be near and that the scheduler places, or nil.
func (m *mover) strayLeader() *mover {
	for _, t := range m.ties {
		if !slices.Contains(t.drawn, m) {
			continue
		}
		for _, other := range t.members {
			if other.host != nil && other.stage != steered && slices.Contains(other.class.draws, t) {
				return other
			}
		}
	}
	return nil
}
