package metadata

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	jsonv1 "github.com/go-json-experiment/json/v1"

	"kylin-go/internal/base/lists"
)

// encode is json.Marshal without HTML escapes, which would make filters unreadable.
func encode(plainData any) []byte {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(plainData) // A failure leaves nothing, which Save refuses.
	return b.Bytes()
}

// indent lays out JSON as it is stored. Each line but the first begins with margin.
func indent(data []byte, margin string) ([]byte, error) {
	var b bytes.Buffer
	err := jsonv1.Indent(&b, bytes.TrimSpace(data), margin, "  ")
	return b.Bytes(), err
}

// A member is a field of a JSON object. Unlike a map, a list of them keeps their order.
type member struct {
	name  string
	value json.RawMessage
}

// members takes apart valid JSON, and reports whether it is an object.
func members(data []byte) (list []member, ok bool) {
	d := json.NewDecoder(bytes.NewReader(data))
	if start, _ := d.Token(); start != json.Delim('{') {
		return nil, false
	}
	for d.More() {
		var m member
		token, _ := d.Token()
		if m.name, ok = token.(string); !ok || d.Decode(&m.value) != nil {
			return nil, false
		}
		list = append(list, m)
	}
	return list, true
}

func object(list []member) []byte {
	texts := lists.Map(list, func(m member) []byte { return slices.Concat(encode(m.name), []byte(":"), m.value) })
	return slices.Concat([]byte("{"), bytes.Join(texts, []byte(",")), []byte("}"))
}

// A Configuration is a JSON object of strings that keeps its order, which the signature depends on.
type Configuration []Setting

// A Setting is an entry of a Configuration.
type Setting struct{ Key, Value string }

// Get returns the value of a key, or "".
func (c Configuration) Get(key string) string {
	return lists.Find(c, func(s Setting) bool { return s.Key == key }).Value
}

func (c Configuration) MarshalJSON() ([]byte, error) {
	return object(lists.Map(c, func(s Setting) member { return member{s.Key, encode(s.Value)} })), nil
}

// UnmarshalJSON implements json.Unmarshaler. Like Kylin, it takes a number or a boolean for its text.
func (c *Configuration) UnmarshalJSON(data []byte) error {
	list, ok := members(data)
	*c = nil
	if !ok && string(data) != "null" {
		return errors.New("settings must be a JSON object")
	}
	for _, m := range list {
		var value Text
		if err := value.UnmarshalJSON(m.value); err != nil {
			return err
		}
		*c = append(*c, Setting{m.name, string(value)})
	}
	return nil
}

// Text is a string that hand-written JSON may also give as a bare number or boolean.
type Text string

func (t *Text) UnmarshalJSON(data []byte) error {
	if strings.IndexByte(`"n[{`, data[0]) >= 0 {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = Text(data)
	return nil
}

// Properties are settings under Kylin's names.
type Properties map[string]string

// With returns a copy of p in which overrides win.
func (p Properties) With(overrides Properties) Properties {
	all := make(Properties, len(p)+len(overrides))
	maps.Copy(all, p)
	maps.Copy(all, overrides)
	return all
}

func (p *Properties) UnmarshalJSON(data []byte) error {
	var texts map[string]Text
	if err := json.Unmarshal(data, &texts); err != nil || texts == nil {
		return err
	}
	*p = make(Properties, len(texts))
	for key, value := range texts {
		(*p)[key] = string(value)
	}
	return nil
}

// Lookup returns a setting's value, for the keys of package property.
func (p Properties) Lookup(name string) (string, bool) {
	text, ok := p[name]
	return text, ok
}
