package top

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestItKeepsWhatSortingWould(t *testing.T) {
	values := rand.New(rand.NewPCG(1, 2)).Perm(100)
	for _, n := range []int{1, 7, 100, 300} {
		first := New(n, cmp.Compare[int])
		for _, value := range values {
			first.Add(value)
		}
		if got, want := first.Sorted(), slices.Sorted(slices.Values(values))[:min(n, 100)]; !slices.Equal(got, want) {
			t.Errorf("the first %d are %v", n, got)
		}
	}
}
