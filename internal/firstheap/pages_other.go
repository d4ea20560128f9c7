//go:build !linux

package firstheap

func useHugePages() {}
