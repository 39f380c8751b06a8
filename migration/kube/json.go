package kube

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// jsonText returns the text of a JSON string, or the literal of any other value.
func jsonText(data []byte) (text []byte, quoted bool) {
	if len(data) < 2 || data[0] != '"' {
		return data, false
	}
	var s string
	if bytes.IndexByte(data, '\\') >= 0 && json.Unmarshal(data, &s) == nil {
		return []byte(s), true
	}
	return data[1 : len(data)-1], true
}

func isNull(data []byte) bool { return string(data) == "null" }

// cannotRead is of the one error type to which encoding/json adds the field's path.
func cannotRead[T any](data []byte) error {
	const most = 64
	value := string(data[:min(len(data), most)])
	if len(data) > most {
		value += "..."
	}
	return &json.UnmarshalTypeError{Value: value, Type: reflect.TypeFor[T]()}
}
