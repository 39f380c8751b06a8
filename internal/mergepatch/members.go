package mergepatch

// A member is a name with its value in each of two objects, nil where it has none.
type member struct {
	name        []byte // as written, in quotes
	left, right []byte
}

// pair lines up the members of two valid JSON values, in the order first seen.
// A value that is no object has no members.
func pair(left, right []byte) []member {
	list := make([]member, 0, 8)
	index := map[string]int{}
	for side, object := range [...][]byte{left, right} {
		if !isObject(object) {
			continue
		}
		c := NewCursor(object)
		for c.Enter(); c.More(); {
			written := c.Value()
			name := unquote(written)
			i, ok := index[string(name)]
			if !ok {
				i = len(list)
				index[string(name)] = i
				list = append(list, member{name: written})
			}
			if side == 0 {
				list[i].left = c.Value()
			} else {
				list[i].right = c.Value()
			}
		}
	}
	return list
}
