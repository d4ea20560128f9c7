// Package cluster is the connection to an apiserver that detection, rendering and applying share.
//
// Start with [New]. It returns a [Client], which holds client-go's typed, dynamic and metadata clients on one HTTP
// connection. That connection retries requests that fail for a transient reason, writes included. [WithFence] lets
// code that holds a lock stop its writes once the lock may be lost.
//
// [Client.Discover] returns an [API], which is a snapshot of the kinds that the apiserver serves. It is never cached,
// and it waits for an apiserver that is still starting. [Client.Schema] reads the OpenAPI schema of one kind.
package cluster
