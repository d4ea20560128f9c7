package render

import "errors"

// tactics say how much is done to a chart's templates. A render starts with the least, and where that proves
// too little it runs the engine again.
type tactics struct {
	// whole gives the engine even the parts that seem unused.
	whole bool
	// throughTpl follows every include that ends in tpl, which only charts that draw there need.
	throughTpl bool
	// guessed is set while throughTpl rests only on the look of the values, and noGuess once that is not to be done.
	guessed, noGuess bool
	// guarded checks each value before it is printed or copied.
	guarded bool
}

// escalate reports whether a run that ended with err has to be repeated, and prepares for that. Errors thus
// always come from the whole text, with its own line numbers.
func (t *tactics) escalate(run *engineRun, err error) bool {
	before := *t
	if run.stopped.Load() == nil {
		t.whole, t.throughTpl = t.whole || err != nil, t.throughTpl || run.trail.DrewInTpl
		// The keys of that file's draws would depend on the guess.
		if t.guessed && run.trail.StartedInTpl {
			t.throughTpl, t.guessed, t.noGuess = false, false, true
		}
	}
	t.guarded = t.guarded || errors.Is(err, errNeedsGuards)
	return *t != before
}
