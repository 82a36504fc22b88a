// Package top keeps the first few of many values, in memory that does not grow with their number.
package top

import "slices"

// First collects the values that come first in some order.
type First[T any] struct {
	n       int
	compare func(a, b T) int
	values  []T
	cut     bool // whether values[n-1] is known to be among the first n so far
}

// New returns a collector of the first n values, where n is at least 1.
func New[T any](n int, compare func(a, b T) int) *First[T] {
	return &First[T]{n: n, compare: compare, values: []T{}}
}

// Add offers a value.
func (f *First[T]) Add(value T) {
	if f.cut && f.compare(value, f.values[f.n-1]) >= 0 {
		return
	}
	if f.values = append(f.values, value); len(f.values) >= 2*f.n {
		f.Sorted()
	}
}

// Sorted returns the first values, in order. It is never nil.
func (f *First[T]) Sorted() []T {
	slices.SortFunc(f.values, f.compare)
	if f.cut = len(f.values) >= f.n; f.cut {
		f.values = slices.Delete(f.values, f.n, len(f.values))
	}
	return f.values
}
