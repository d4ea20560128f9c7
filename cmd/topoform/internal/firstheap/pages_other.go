//go:build !linux

package firstheap

func useHugePages() (undo func()) { return func() {} }
