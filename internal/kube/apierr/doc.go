// Package apierr interprets the errors that an apiserver returns. It sends no requests, and accepts wrapped errors.
//
// [Classify] returns the kind of a failure. [UnknownFields], [NullFields], [ImmutableFields] and [Blames] identify the
// fields at fault, and [Explain] rewords an error for users.
//
// The status code, reason, details and causes are used wherever they suffice. Many failures differ only in their
// message, which can also contain names, values and arbitrary text from a webhook. So the patterns in message.go match
// words only at the position where the apiserver itself writes them.
package apierr
