// Package apierr tells what an apiserver's answer means. It sends nothing, and sees through wrapped errors.
//
// [Classify] gives the kind of a failure. [UnknownFields], [NullFields], [ImmutableFields] and [Blames] name the
// fields at fault, and [Explain] rewords an answer for people.
//
// An answer's code, reason, details and causes decide wherever they tell. Many failures differ only in their message,
// which also quotes names, values and what a webhook chose to say. So words count only in the place where the
// apiserver itself puts them.
package apierr
