package wire

import (
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// FirstErrorCode returns the first error code that is not 0, at any depth of a response.
func FirstErrorCode(resp kmsg.Response) int16 {
	v := reflect.ValueOf(resp).Elem()
	find, ok := finders.Load(v.Type())
	if !ok {
		find, _ = finders.LoadOrStore(v.Type(), finderFor(v.Type()))
	}
	if find.(finder) == nil {
		return 0
	}
	return find.(finder)(v)
}

// A finder is FirstErrorCode for values of one type. It visits only the fields that
// can lead to a code, and is nil if there are none.
type finder func(reflect.Value) int16

var finders sync.Map // by reflect.Type

func finderFor(t reflect.Type) finder {
	switch t.Kind() {
	case reflect.Slice:
		return sliceFinder(finderFor(t.Elem()))
	case reflect.Struct:
		return structFinder(t)
	}
	return nil
}

func sliceFinder(inElement finder) finder {
	if inElement == nil {
		return nil
	}
	return func(v reflect.Value) (code int16) {
		for i := 0; code == 0 && i < v.Len(); i++ {
			code = inElement(v.Index(i))
		}
		return code
	}
}

func structFinder(t reflect.Type) finder {
	var fields []int
	var inFields []finder
	for field := range t.Fields() {
		inField := finderFor(field.Type)
		if field.Name == "ErrorCode" {
			inField = func(v reflect.Value) int16 { return int16(v.Int()) }
		}
		if inField != nil {
			fields, inFields = append(fields, field.Index[0]), append(inFields, inField)
		}
	}
	if fields == nil {
		return nil
	}
	return func(v reflect.Value) (code int16) {
		for i := 0; code == 0 && i < len(fields); i++ {
			code = inFields[i](v.Field(fields[i]))
		}
		return code
	}
}
