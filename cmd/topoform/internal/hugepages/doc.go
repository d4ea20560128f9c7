// Package hugepages puts the start of the heap on 2 MiB pages, as a side effect of being imported. It acts only on Linux.
//
// A short run fills some 10 MiB of fresh memory, and with 4 KiB pages it spends a fifth of its time on page faults.
// Most distributions give huge pages only to memory that asks for them, and Go's runtime does not ask. This package
// imports next to nothing, so Go initializes it before the libraries have allocated much.
//
// It only gives the kernel advice, which changes no content. On a kernel that refuses, the run is merely slower.
package hugepages
