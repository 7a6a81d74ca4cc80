package metadata

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// strictly makes the second version of encoding/json read as the first does, but refuse unknown fields.
// It takes a third of the time, which counts for a cube of many segments.
var strictly = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false), jsonv2.RejectUnknownMembers(true))

// Decode fills an entity from its JSON, with Kylin's defaults for what that leaves out.
func Decode(data []byte, e Entity) error {
	reflect.ValueOf(e).Elem().SetZero()
	switch e := e.(type) {
	case *CubeDesc:
		e.EngineType, e.StorageType, e.ParentForward = EngineMapReduce, StorageShardedHBase, DefaultParentForward
	case *CubeInstance:
		e.Cost = defaultCost
	case *ModelDesc:
		e.Partition = &PartitionDesc{DateFormat: DefaultDateFormat}
	}
	if jsonv2.Unmarshal(data, e, strictly) == nil {
		return nil
	}
	e.header().stored = string(data)
	return json.Unmarshal(data, e)
}

// Encode returns an entity's JSON. That keeps, at any depth, the fields that were read and that this package has no use for.
func Encode(e Entity) json.RawMessage {
	if c, ok := e.(*CubeInstance); ok && c.Segments == nil {
		c.Segments = []*Segment{} // Kylin does not take null.
	}
	if stored := e.header().stored; stored != "" {
		return keepUnknown(reflect.TypeOf(e), encode(e), []byte(stored))
	}
	return encode(e)
}

// keepUnknown adds to fresh, the JSON of a value of type t, the fields of stored that t lacks.
func keepUnknown(t reflect.Type, fresh, stored []byte) []byte {
	switch t.Kind() {
	case reflect.Pointer:
		return keepUnknown(t.Elem(), fresh, stored)
	case reflect.Struct:
		return keepInObject(t, fresh, stored)
	case reflect.Slice:
		if kind := t.Elem().Kind(); kind == reflect.Struct || kind == reflect.Pointer {
			return keepInList(t.Elem(), fresh, stored)
		}
	}
	return fresh
}

func keepInObject(t reflect.Type, fresh, stored []byte) []byte {
	now, ok := members(fresh)
	if !ok {
		return fresh
	}
	known := map[string]reflect.Type{}
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		known[strings.ToLower(name)] = f.Type
	}
	before, _ := members(stored)
	ours := len(now)
	for _, old := range before {
		if t, ok := known[strings.ToLower(old.name)]; !ok {
			now = append(now, old)
		} else if i := slices.IndexFunc(now[:ours], func(m member) bool { return strings.EqualFold(m.name, old.name) }); i >= 0 {
			now[i].value = keepUnknown(t, now[i].value, old.value)
		}
	}
	return object(now)
}

func keepInList(t reflect.Type, fresh, stored []byte) []byte {
	var now, before []json.RawMessage
	if json.Unmarshal(fresh, &now) != nil || json.Unmarshal(stored, &before) != nil {
		return fresh
	}
	named := map[string]json.RawMessage{}
	for i, item := range before {
		named[itemName(t, item, i)] = item
	}
	for i, item := range now {
		name := itemName(t, item, i)
		old, ok := named[name]
		if !ok {
			old = named[unqualified(name)] // A column may have been written without its table.
		}
		now[i] = keepUnknown(t, item, old)
	}
	return encode(now)
}

func unqualified(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// itemName identifies an item of a list, even if it has moved. One that has no name goes by its position.
func itemName(t reflect.Type, data []byte, position int) string {
	item := reflect.New(t)
	_ = json.Unmarshal(data, item.Interface()) // It has been decoded or encoded before.
	name := strconv.Itoa(position)
	switch v := item.Elem().Interface().(type) {
	case *Segment:
		name = cmp.Or(v, new(Segment)).UUID
	case Realization:
		name = v.Type + " " + v.Name
	case ColumnDesc:
		name = v.Name
	case ColumnStats: // Kylin's other figures go stale along with these.
		name = fmt.Sprint(v)
	case JoinTableDesc:
		name = cmp.Or(v.Alias, unqualified(v.Table))
	case DimensionDesc:
		name = unqualified(v.Table) + " "
		if len(v.Derived) > 0 {
			name += v.Derived[0]
		} else if v.Column != nil {
			name += *v.Column
		}
	case ModelDimension, MeasureDesc, DictionaryDesc, RowKeyColumnDesc, FamilyDesc, QualifierDesc, SnapshotTableDesc:
		name = item.Elem().Field(0).String() // Each starts with its name.
	}
	return strings.ToUpper(name)
}
