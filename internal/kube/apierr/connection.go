package apierr

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// net/http does not export these errors.
var (
	brokenConnection = pattern(`^(?:stream error: stream ID |http: server closed idle connection|http2: (?:client conn|Transport received Server's graceful shutdown))`)
	handshakeTimeout = pattern(`^net/http: TLS handshake timeout$`)
)

// Unreachable reports whether no connection could be made, so the request was not delivered. An unknown host name and
// an untrusted certificate do not count, because they are configuration mistakes.
func Unreachable(err error) bool {
	cause := transportError(err)
	if lookup, ok := errors.AsType[*net.DNSError](cause); ok {
		return lookup.Temporary()
	}
	if operation, ok := errors.AsType[*net.OpError](cause); ok {
		return operation.Op == "dial" || operation.Op == "proxyconnect" && Unreachable(&url.Error{Err: operation.Err})
	}
	return cause != nil && handshakeTimeout().MatchString(cause.Error())
}

// Dropped reports whether the connection broke before the response was complete. The request may have been delivered.
func Dropped(err error) bool {
	cause := transportError(err)
	if operation, ok := errors.AsType[*net.OpError](cause); ok {
		return operation.Op == "read" || operation.Op == "write" || operation.Op == "readfrom"
	}
	return cause != nil && (errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) ||
		utilnet.IsProbableEOF(cause) || brokenConnection().MatchString(cause.Error()))
}

// transportError returns the cause of a failed HTTP request. It returns nil for a cancelled request, and for errors
// that did not come from HTTP, such as the EOF of a truncated file.
func transportError(err error) error {
	request, ok := errors.AsType[*url.Error](err)
	if !ok || errors.Is(request.Err, context.Canceled) {
		return nil
	}
	return request.Err
}
