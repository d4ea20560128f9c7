package instrument

import (
	"slices"
	"strings"
)

const guard = Variable + ".Finite"

// shallow are the functions that do not go into a map or list that they are given, or have a guard of their own.
var shallow = strings.Fields(`include tpl required and or not len index slice default empty coalesce ternary all any
	kindIs kindOf typeIs typeIsLike typeOf dict get set unset hasKey keys values pick omit pluck dig
	list tuple first last rest initial append push prepend concat reverse compact chunk
	mustFirst mustLast mustRest mustInitial mustAppend mustPush mustPrepend mustReverse mustCompact mustChunk mustSlice
	merge mergeOverwrite mustMerge mustMergeOverwrite`)

// guardCall passes through the guard whatever the function at i could follow without end.
func (r *reader) guardCall(a action, i int) {
	name := a.word(i)
	if !isFunction(name) || !a.startsCommand(i) || name != "dict" && slices.Contains(shallow, name) {
		return
	}
	if (name == "eq" || name == "ne") && (a.word(i+1) == "nil" || a.word(a.operandEnd(i+1)+1) == "nil") {
		return
	}
	count := 0
	for n, operand := range a.operands(i + 1) {
		count++
		if t := a.tokens[operand]; strings.ContainsAny(t.text[:1], ".$(") && (name != "dict" || n%2 == 0 && t.text != "$") {
			end := a.tokens[a.operandEnd(operand)].end()
			r.edit(t.start, t.start, "("+guard+" ")
			r.edit(end, end, ")")
		}
	}
	if start := a.tokens[i].start; a.word(i-1) == "|" && (name != "dict" || count%2 == 0) {
		r.edit(start, start, guard+"|")
	}
}

// guardPrint passes through the guard what an action prints.
func (r *reader) guardPrint(a action) {
	last := 0
	for i := 0; i < len(a.tokens); i = a.operandEnd(i) + 1 {
		if a.word(i) == "|" {
			last = i + 1
		}
	}
	isControl := slices.Contains(strings.Fields("if else with range end define block template break continue"), a.word(0))
	if !isControl && a.assigns(0) == 0 && a.word(last) != "include" && a.word(last) != "tpl" {
		r.edit(a.end(), a.end(), "|"+guard)
	}
}
