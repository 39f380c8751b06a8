// Package few sorts lists that are nearly always short, such as a pod's resources.
package few

// Sort is slices.SortFunc as a Shell sort. It allocates nothing either, and adds
// to a program about 1 kB for each element type where that adds 30 kB.
func Sort[T any](list []T, compare func(a, b T) int) {
	gap := 1
	for gap < len(list)/8 {
		gap = gap*9/4 + 1
	}
	for ; gap > 0; gap = gap * 4 / 9 {
		for i := gap; i < len(list); i++ {
			for j := i; j >= gap && compare(list[j], list[j-gap]) < 0; j -= gap {
				list[j], list[j-gap] = list[j-gap], list[j]
			}
		}
	}
}
