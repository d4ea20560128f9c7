package engine

import "text/template/parse"

// These functions make the nodes that are inserted into a tree. Each node takes the position of the user's action.

// addedNodeMark is how an inserted constant prints. It shows that the expression in an error is not as the user wrote
// it.
const addedNodeMark = "\x00"

func newCommand(pos parse.Pos, function string, args ...parse.Node) *parse.CommandNode {
	words := append([]parse.Node{parse.NewIdentifier(function).SetPos(pos)}, args...)
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pos, Args: words}
}

func newCall(pos parse.Pos, function string, args ...parse.Node) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: pos, Cmds: []*parse.CommandNode{newCommand(pos, function, args...)}}
}

func newCallWithKeys(function string, receiver parse.Node, keys []string) *parse.PipeNode {
	args := []parse.Node{receiver}
	for _, key := range keys {
		args = append(args, newString(receiver.Position(), key))
	}
	return newCall(receiver.Position(), function, args...)
}

// silentCall calls a function and prints nothing, as {{ if function }}{{ end }} does.
func silentCall(pos parse.Pos, function string, args ...parse.Node) parse.Node {
	return &parse.IfNode{BranchNode: parse.BranchNode{
		NodeType: parse.NodeIf, Pos: pos, Pipe: newCall(pos, function, args...), List: &parse.ListNode{NodeType: parse.NodeList, Pos: pos},
	}}
}

func newString(pos parse.Pos, value string) parse.Node {
	return &parse.StringNode{NodeType: parse.NodeString, Pos: pos, Text: value, Quoted: addedNodeMark}
}

func newNumber(pos parse.Pos, value int) parse.Node {
	return &parse.NumberNode{NodeType: parse.NodeNumber, Pos: pos, IsInt: true, Int64: int64(value), Text: addedNodeMark}
}
