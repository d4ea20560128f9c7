// Package generated keeps the values that templates draw at random, such as passwords and certificates, from
// one render to the next.
//
// A value belongs to where it lands: an object and a field. Where a template drew it is only a first guess.
// [Resolve] works in rounds:
//
//  1. Render, with each draw given the value that was last drawn at its origin.
//  2. Trace where each draw lands, by rendering again with other values: trace.go and bisect.go.
//  3. Bind each draw to the value that belongs where it landed: bind.go, pair.go and recover.go.
//  4. If that gave a draw another value, start again. Otherwise remember the places: remember.go.
//
// A post-renderer runs only on the render that the rounds end with: postrender.go.
//
// [Restore] does the same for a rollback, which has objects but no chart. docs/architecture.md has the reasons.
//
// The words, each with one meaning:
//
//   - A draw is one call of a random function in one render.
//   - Its origin is its template, the sites of the includes that led to it, and the items of the ranges around them.
//   - A field is one scalar of one object. A place is a field as the [Store] remembers it.
//   - A value is visible in a field that holds it as it is, in base64, or in one letter case. In any other field
//     that depends on it, it is transformed.
//   - A probe is a render with some values changed. It is never applied.
package generated
