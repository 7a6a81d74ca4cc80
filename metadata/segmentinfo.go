package metadata

import (
	"encoding/json"
	"slices"
	"strings"

	"kylin-go/internal/base/lists"
)

// The keys under which kylin-go records facts in a segment's AdditionalInfo, which Kylin keeps and ignores.
// Kylin's segments have none of them, and ours have only those that the version which built them knew.
const (
	ownerKey       = "kylin-go.owner"        // an Owner, as JSON
	layoutKey      = "kylin-go.layout"       // a digest of how the rows are stored
	sourcesKey     = "kylin-go.sources"      // "START END FINGERPRINT FACTS" for each Part, with commas between
	nullColumnsKey = "kylin-go.null-columns" // the measured columns that held a NULL, with commas between
	joinsKey       = "kylin-go.joins"        // a JoinRecord, as JSON
	measuresKey    = "kylin-go.measures"     // a MeasureRecord for each measure, as JSON
	returnTypesKey = "kylin-go.return-types" // the types that it was built with, once the cube's have been widened
	readAtKey      = "kylin-go.read-at"      // when its source was read
	sameKeysKey    = "kylin-go.same-keys"    // the lookups that had the same keys in all builds of a merged segment
	unchangedKey   = "kylin-go.unchanged"    // the filter's derived columns whose values were the same in all builds of a merged segment
	replacesKey    = "kylin-go.replaces"     // what a rebuilt segment stands for
	storedKey      = "kylin-go.stored"       // a StoredRecord
	checksumKey    = "kylin-go.checksum"     // of the fields that say how to read it

	// asReadPrefix begins a key of Segment.Snapshots instead, where Kylin's cleanup sees that the resource is in use.
	asReadPrefix = "kylin-go.as-read."
)

func (s *Segment) setInfo(key, value string) {
	s.AdditionalInfo = Properties(s.AdditionalInfo).With(Properties{key: value})
	if slices.Contains(keysWithCRC, key) {
		s.AdditionalInfo[key+crcSuffix] = crcOf(value)
	}
}

func (s *Segment) setJSONInfo(key string, plainData any) {
	text, _ := json.Marshal(plainData) // Plain data cannot fail.
	s.setInfo(key, string(text))
}

// jsonInfo reports whether the segment has a readable value under the key.
func jsonInfo[T any](s *Segment, key string) (value T, ok bool) {
	if json.Unmarshal([]byte(s.AdditionalInfo[key]), &value) != nil {
		return *new(T), false
	}
	return value, true
}

// IsOurs reports whether kylin-go built or merged the segment. It may still have merged in segments of Kylin's.
func (s *Segment) IsOurs() bool { return s.AdditionalInfo[ownerKey] != "" }

// HasKylinsRows reports whether Kylin built or merged the segment, or one that was merged into it.
func (s *Segment) HasKylinsRows() bool {
	_, ours := s.AdditionalInfo[nullColumnsKey] // A merge keeps this key only if all of its sources have it.
	return !ours
}

// SetNullColumns records the identities of the measured columns that held a NULL in this segment.
func (s *Segment) SetNullColumns(identities []string) {
	s.setInfo(nullColumnsKey, strings.Join(lists.SortedSet(identities), ","))
}

// NullColumns returns what SetNullColumns recorded. That is not known of a segment that HasKylinsRows.
func (s *Segment) NullColumns() (identities []string, known bool) {
	text, known := s.AdditionalInfo[nullColumnsKey]
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' }), known
}

// A JoinRecord says what a model's joins did to the fact rows of one segment's range. It decides whether
// a query may leave a join out, or ask for the other kind. Rows that the model's filter drops may be left out of it.
type JoinRecord struct {
	// Unmatched has, for the fact rows that some join found no partner for, the aliases of all such joins.
	// Each distinct set stands once. Inner joins are judged as if they were left joins.
	Unmatched [][]string `json:"unmatched,omitempty"`
	// Multiplied are the aliases of the joins that found several partners for one row.
	Multiplied []string `json:"multiplied,omitempty"`
}

// Union returns the record of the rows of both, in a fixed order.
func (r JoinRecord) Union(other JoinRecord) JoinRecord {
	sets := lists.Map(slices.Concat(r.Unmatched, other.Unmatched), func(set []string) []string { return slices.Sorted(slices.Values(set)) })
	slices.SortFunc(sets, slices.Compare)
	return JoinRecord{slices.CompactFunc(sets, slices.Equal), lists.SortedSet(slices.Concat(r.Multiplied, other.Multiplied))}
}

func (s *Segment) SetJoins(r JoinRecord) { s.setJSONInfo(joinsKey, r.Union(JoinRecord{})) }

// Joins returns what SetJoins recorded. Kylin's segments and our older ones have no record.
func (s *Segment) Joins() (r JoinRecord, known bool) { return jsonInfo[JoinRecord](s, joinsKey) }
