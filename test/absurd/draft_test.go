package absurd

import (
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/metadata"
)

// draft is a request in the making. It keeps what its fields have to agree on.
type draft struct {
	*dice
	*lore
	image *metadata.Image
	actor *actor
	req   kmsg.Request
	// sanity is how many fields there are to an absurd one, or 0 if none is absurd.
	sanity int

	topic     *metadata.Topic // never nil, though it may not exist
	partition int32
	resource  kmsg.ConfigResourceType
	broker    int // the one whose settings are named
	replica   int // where the list of replicas began
	setting   string
	position  int // in the innermost list
	sequences map[place]int32
}

// fill gives a value to v, which is the named field of a struct, or an element of that field.
func (d *draft) fill(v reflect.Value, owner, field string) {
	switch t := v.Type(); {
	case t.Kind() == reflect.Struct:
		d.fillStruct(v)
	case t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct:
		if d.oneIn(2) {
			v.Set(reflect.New(t.Elem()))
			d.fillStruct(v.Elem())
		}
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		d.fillList(v, owner, field)
	default:
		if value, ok := d.plausible(owner, field); ok {
			d.set(v, value)
		} else if t.Kind() == reflect.Bool {
			v.SetBool(d.oneIn(2))
		}
		if d.oneIn(d.sanity) {
			d.spoil(v, field)
		}
	}
}

func (d *draft) fillStruct(v reflect.Value) {
	if withDefaults, ok := v.Addr().Interface().(interface{ Default() }); ok {
		withDefaults.Default()
	}
	if v.FieldByName("Topic").IsValid() || v.FieldByName("TopicID").IsValid() {
		d.turnToTopic()
	}
	for field, value := range v.Fields() {
		if field.IsExported() && field.Name != "Version" && field.Name != "UnknownTags" {
			d.fill(value, v.Type().Name(), field.Name)
		}
	}
}

func (d *draft) fillList(v reflect.Value, owner, field string) {
	n := pick(d.dice, 1, 1, 1, 2)
	if choices := listLengths[roleOf(listLengths, owner, field)]; choices != nil {
		n = pick(d.dice, choices...)
	}
	absurd := d.oneIn(d.sanity)
	if absurd {
		n = pick(d.dice, -1, 0, 1, 1, 3, 5)
	}
	if n < 0 {
		v.SetZero()
		return
	}
	defer func(outer int) { d.position = outer }(d.position)
	v.Set(reflect.MakeSlice(v.Type(), n, n))
	for i := range n {
		d.position = i
		d.fill(v.Index(i), owner, field)
	}
	if absurd && n == 1 {
		repeats := pick(d.dice, 1, 1, 2, 200)
		// Lists within lists would multiply.
		if len(d.req.AppendTo(nil)) > 4<<10 {
			repeats = 1
		}
		for range repeats {
			v.Set(reflect.Append(v, v.Index(0)))
		}
	}
}

// roleOf returns the key under which a table knows a field. The key is the field's name,
// after a part of its struct's name if the former means different things in different APIs.
func roleOf[T any](table map[string]T, owner, field string) string {
	best := field
	for key := range table {
		part, name, qualified := strings.Cut(key, ".")
		if qualified && name == field && strings.Contains(owner, part) && (len(key) > len(best) || len(key) == len(best) && key < best) {
			best = key
		}
	}
	return best
}

// spoil makes a plausible value absurd: extreme, off by a little, or another's.
func (d *draft) spoil(v reflect.Value, field string) {
	if heard := d.heard[field]; len(heard) > 0 && d.oneIn(4) {
		d.set(v, pick(d.dice, heard...))
		return
	}
	switch {
	case v.CanInt() && d.oneIn(4):
		v.SetInt(v.Int() + pick[int64](d.dice, 1, -1, 2))
	case v.CanInt() || v.CanUint():
		d.set(v, d.number(v.Type().Bits()))
	case v.CanFloat():
		v.SetFloat(d.fraction())
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.Array:
		d.set(v, pick(d.dice, [16]byte{}, [16]byte{15: 1}, [16]byte{0: 0xff, 15: 0xff}))
	case v.Kind() == reflect.Slice && v.Len() > 0 && d.oneIn(2):
		v.SetLen(d.below(v.Len()))
	case d.oneIn(6):
		v.SetZero()
	default:
		d.set(v, d.text())
	}
}

// set stores a value in v if it is of that kind, and else leaves v as it is.
func (d *draft) set(v reflect.Value, value any) {
	if value == nil {
		v.SetZero()
		return
	}
	from, to := reflect.ValueOf(value), v.Type()
	if to.Kind() == reflect.Pointer {
		to = to.Elem()
	}
	if !from.CanConvert(to) || from.CanInt() && to.Kind() == reflect.String {
		return
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(to))
		v = v.Elem()
	}
	v.Set(from.Convert(to))
}

// maybe returns a plausible value, or as often as for a field an absurd one.
func maybe[T any](d *draft, plausible T) T {
	if d.oneIn(d.sanity) {
		d.spoil(reflect.ValueOf(&plausible).Elem(), "")
	}
	return plausible
}
