// Package prefault has an idle core take the heap's first page faults, on Linux, as a side effect of being imported.
//
// Every run fills 6 MiB, mostly before main starts, and would wait for each page in turn. This package imports so
// little that it is initialized before any library.
package prefault
