// Package generated keeps the values that templates generate at random, such as passwords and certificates, the same
// from one render of a release to the next. Start reading at [Resolve].
//
// # The problem
//
// Helm runs randAlphaNum again on every upgrade, so the password in a Secret changes while the database keeps the old
// one. It is not enough to remember each value by where the template generated it, because charts get edited: lists are
// reordered, and templates move between files. So a value is remembered by where it ends up, which is a field of an
// object. But the template needs the value before anyone knows where it will end up. So Resolve guesses, finds out by
// experiment where each value went, and renders again if a guess was wrong.
//
// # An example
//
// A release was installed from this template, and its [Store] holds "aaaa" for /data/admin and "bbbb" for /data/app of
// the Secret db:
//
//	data:
//	  admin: {{ randAlphaNum 16 | b64enc }}
//	  app: {{ randAlphaNum 16 | b64enc }}
//
// Suppose that after an edit of the chart, the guesses are the wrong way round. The upgrade then goes like this:
//
//	render          first call   second call   what it shows
//	1  guess        bbbb         aaaa          admin: bbbb, app: aaaa
//	2  probe        xxxx         yyyy          admin: xxxx, app: yyyy, so the first call ends up in admin
//	3  corrected    aaaa         bbbb          admin: aaaa, app: bbbb
//	4  probe        xxxx         yyyy          the same fields, so render 3 is the result
//
// If no guess is wrong and no value is transformed, renders 1 and 2 are all that it takes. The commands render and
// golden have no Store, and take only render 1.
//
// # Terms
//
//   - A call, or generator call, is one execution of a function such as randAlphaNum or genCA in one render.
//   - Its origin is its template, the includes that led to it, and the current items of the ranges around it.
//   - A field is one scalar of one object. A use is a field that depends on a call in the current render. A place is
//     a use as the Store remembers it.
//   - A value is visible in a field that holds it as it is, in base64, or in upper or lower case. In any other field
//     that depends on it, such as a sha256sum, it is transformed.
//   - A probe is a render in which some calls return other values. It is only compared, and never applied.
//   - A scenario is what a render is told about the release and the cluster, such as what lookup finds.
//
// # The algorithm
//
// solver.solve in solve.go repeats these steps:
//
//  1. Guess. Each call returns the value that was last generated at the same origin (generator.go, origin.go).
//  2. Trace. One probe changes the values of all calls, so the fields that differ are those that depend on a call. If
//     putting the original values back into such a field gives its original text, the field is explained, and its
//     calls are known. That takes one scan of the text, however many calls there are (trace.go, search.go).
//  3. Bisect. Every other field has transformed a value. More probes halve the calls, for all such fields at once,
//     which takes about 2 log₂ n probes for n calls (bisect.go). A pod's checksum annotation counts as a use only for
//     calls that have no other. A call whose value is the input of another, as a password is for its hash, is used
//     wherever the other is (trace.go).
//  4. Bind. Each call is given the value that belongs in the fields that use it, from the Store or else from the
//     cluster. solver.bind lists the order of precedence (bind.go, match_values.go, recover.go).
//  5. Repeat, if any call was bound to another value than it was rendered with.
//
// Resolve then records the places (store_update.go), and fails if a live Secret would lose a value (refuse.go).
//
// # Special cases
//
//   - Many charts generate a value only while lookup finds none, so an upgrade shows no calls. For those a first
//     install is solved as well (install.go, demand.go).
//   - A post-renderer never sees a probe. Its output for probes is predicted from a real run (postrender.go).
//   - Text from Helm that cannot be rendered again is adopted as it is (adopted.go).
//   - Certificates are renewed when they are due (certificate_renew.go).
//   - A rollback has objects but no chart, so [Restore] replaces the earlier values with the current ones in the
//     objects' text (restore.go).
//   - Records and golden files of format 1 know calls by another key (format1.go).
//
// The tests are in package render. One of them takes a chart through random edits, rollbacks, kills and deletes. After
// each step it checks that no place has changed its value, and that no two share one unless the chart copies it.
package generated
