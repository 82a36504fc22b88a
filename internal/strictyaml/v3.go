package strictyaml

import v3 "go.yaml.in/yaml/v3"

// decodeV3 serves request.Field and request.Names, which still read a node of the library's version 3.
func (t Tree) decodeV3(into v3.Unmarshaler) error {
	node := &v3.Node{Kind: v3.Kind(t.node.Kind), Value: t.node.Value, Line: t.node.Line}
	for _, element := range t.node.Content {
		node.Content = append(node.Content, &v3.Node{Kind: v3.ScalarNode, Value: followed(element).Value})
	}
	return t.place(into.UnmarshalYAML(node))
}
