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

// Unreachable reports that no connection could be made, so that the request was not delivered.
// A name that does not exist and a certificate that is not trusted are mistakes, and do not count.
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

// Dropped reports that a connection broke before the answer was complete. The request may have been delivered.
func Dropped(err error) bool {
	cause := transportError(err)
	if operation, ok := errors.AsType[*net.OpError](cause); ok {
		return operation.Op == "read" || operation.Op == "write" || operation.Op == "readfrom"
	}
	return cause != nil && (errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) ||
		utilnet.IsProbableEOF(cause) || brokenConnection().MatchString(cause.Error()))
}

// transportError returns why an HTTP request failed, unless its caller gave it up. An EOF from elsewhere is a short file.
func transportError(err error) error {
	request, ok := errors.AsType[*url.Error](err)
	if !ok || errors.Is(request.Err, context.Canceled) {
		return nil
	}
	return request.Err
}
