package engine

import (
	"slices"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chartutil"
)

// A template can learn about the served APIs in three ways, and a run records each:
//
//   - It calls .Capabilities.APIVersions.Has. The annotator passes the argument through a hook.
//   - It takes .Capabilities.APIVersions for any other purpose. Only a field access can get at a struct's field, so
//     the annotator sees that too, and counts it as reading the whole list.
//   - It prints .Capabilities, or passes it to a function that looks inside, possibly within a map such as $. Every
//     such value first goes through [run.inspect], which counts that as reading the whole list as well.

// exposesAPIList reports whether a path of keys may yield the list of APIs, or text that contains the list. YAML is
// a method of $ and of .Values.
func exposesAPIList(keys []string) bool {
	i := slices.Index(keys, "APIVersions")
	return i >= 0 && !slices.Equal(keys[i+1:], []string{"Has"}) || slices.Contains(keys, "YAML")
}

// callsHas reports whether a command calls a method named Has.
func callsHas(cmd *parse.CommandNode) bool {
	keys := keysOf(cmd.Args[0])
	return len(keys) > 0 && keys[len(keys)-1] == "Has"
}

// keysOf returns the keys in .a.b, $v.a.b or (f).a.b, and nil for any other node.
func keysOf(node parse.Node) []string {
	switch node := node.(type) {
	case *parse.ChainNode:
		return node.Field
	case *parse.FieldNode:
		return node.Ident
	case *parse.VariableNode:
		return node.Ident[1:]
	}
	return nil
}

// recordHasArguments passes the argument of each call of Has in a pipeline through a hook.
func recordHasArguments(pipe *parse.PipeNode) {
	for i := len(pipe.Cmds) - 1; i >= 0; i-- {
		cmd := pipe.Cmds[i]
		switch {
		case !callsHas(cmd):
		case len(cmd.Args) > 1:
			cmd.Args[1] = newCall(cmd.Args[1].Position(), askedHook, cmd.Args[1])
		case i > 0:
			pipe.Cmds = slices.Insert(pipe.Cmds, i, newCommand(cmd.Pos, askedHook))
		}
	}
}

func (r *run) recordAskedAPI(argument any) {
	api, isText := argument.(string)
	if isText && !r.asked[api] {
		r.asked[api] = true
		r.result.AskedAPIs = append(r.result.AskedAPIs, api)
	}
}

func isCapabilities(value any) bool {
	switch value.(type) {
	case *chartutil.Capabilities, *capabilities4:
		return true
	}
	return false
}
