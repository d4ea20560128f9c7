package engine

import "text/template/parse"

// These make the nodes that annotate adds. Each takes the position of the user's action that it belongs to.

// addedText is how an added constant prints, by which an error tells that its expression is not the user's.
const addedText = "\x00"

func command(pos parse.Pos, function string, args ...parse.Node) *parse.CommandNode {
	words := append([]parse.Node{parse.NewIdentifier(function).SetPos(pos)}, args...)
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pos, Args: words}
}

func call(pos parse.Pos, function string, args ...parse.Node) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: pos, Cmds: []*parse.CommandNode{command(pos, function, args...)}}
}

func callWithKeys(function string, receiver parse.Node, keys []string) *parse.PipeNode {
	args := []parse.Node{receiver}
	for _, key := range keys {
		args = append(args, text(receiver.Position(), key))
	}
	return call(receiver.Position(), function, args...)
}

// silently calls a function and prints nothing, as {{ if function }}{{ end }} does.
func silently(pos parse.Pos, function string, args ...parse.Node) parse.Node {
	return &parse.IfNode{BranchNode: parse.BranchNode{
		NodeType: parse.NodeIf, Pos: pos, Pipe: call(pos, function, args...), List: &parse.ListNode{NodeType: parse.NodeList, Pos: pos},
	}}
}

func text(pos parse.Pos, value string) parse.Node {
	return &parse.StringNode{NodeType: parse.NodeString, Pos: pos, Text: value, Quoted: addedText}
}

func number(pos parse.Pos, value int) parse.Node {
	return &parse.NumberNode{NodeType: parse.NodeNumber, Pos: pos, IsInt: true, Int64: int64(value), Text: addedText}
}
