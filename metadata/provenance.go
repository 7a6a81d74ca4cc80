package metadata

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
)

// An Owner is the process that runs a build or merge.
type Owner struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Machine is equal for two processes only if they see the same process ids.
	// Host names do not promise that: containers may share one.
	Machine string `json:"machine"`
}

func (o Owner) String() string { return fmt.Sprintf("%s (pid %d)", o.Host, o.PID) }

// Owner returns the process that made a segment of ours.
func (s *Segment) Owner() Owner {
	owner, _ := jsonInfo[Owner](s, ownerKey) // A damaged owner is an unknown one.
	return owner
}

// SetOwner marks the segment as ours.
func (s *Segment) SetOwner(owner Owner) { s.setJSONInfo(ownerKey, owner) }

// Layout returns the digest that SetLayout recorded, or "" for a segment of Kylin's.
func (s *Segment) Layout() string { return s.AdditionalInfo[layoutKey] }

// SetLayout records a digest of how the segment's rows are stored.
func (s *Segment) SetLayout(digest string) { s.setInfo(layoutKey, digest) }

// A Part is the range that one build read, with a fingerprint of its source, or "" if there was none.
// A merged segment keeps its sources' parts, so that a repeated build of one day can still be skipped.
type Part struct {
	Range
	Fingerprint string
	// Facts is a digest of the source without its lookups, or "".
	Facts string
}

// noFingerprint holds the place of an empty fingerprint before the facts.
const noFingerprint = "-"

// Parts returns the builds whose rows the segment has, in order. A forced merge leaves time between them.
func (s *Segment) Parts() (parts []Part) {
	for text := range strings.SplitSeq(s.AdditionalInfo[sourcesKey], ",") {
		var p Part
		if n, _ := fmt.Sscan(text, &p.Start, &p.End, &p.Fingerprint, &p.Facts); n < 2 || !s.Range().Contains(p.Range) {
			return []Part{{Range: s.Range()}}
		}
		if p.Fingerprint == noFingerprint {
			p.Fingerprint = ""
		}
		parts = append(parts, p)
	}
	return parts
}

func (s *Segment) SetParts(parts ...Part) {
	texts := lists.Map(parts, func(p Part) string {
		if p.Facts != "" {
			p.Fingerprint = cmp.Or(p.Fingerprint, noFingerprint) + " " + p.Facts
		}
		return strings.TrimSpace(fmt.Sprintf("%d %d %s", p.Start, p.End, p.Fingerprint))
	})
	s.setInfo(sourcesKey, strings.Join(texts, ","))
}

// Builds returns the ranges that were built into the Ready segments, in order.
func (c *CubeInstance) Builds() (builds []Range) {
	for _, s := range c.ReadySegments() {
		for _, p := range s.Parts() {
			builds = append(builds, p.Range)
		}
	}
	return builds
}

// Holes returns the time between the cube's first and last build that no build covers.
func (c *CubeInstance) Holes() []Range {
	builds := c.Builds()
	if len(builds) == 0 {
		return nil
	}
	return Range{builds[0].Start, builds[len(builds)-1].End}.Without(builds)
}

func (s *Segment) SetReadAt(ms int64) { s.setInfo(readAtKey, strconv.FormatInt(ms, 10)) }

// ReadAt is when the segment's snapshots were taken, as far as that is known.
func (s *Segment) ReadAt() int64 {
	if at, _ := strconv.ParseInt(s.AdditionalInfo[readAtKey], 10, 64); at > 0 {
		return at
	}
	if s.IsMerged { // Kylin kept the snapshots of its last source, which a nightly build read when its range was over.
		return min(s.CreateTime, s.End)
	}
	return s.CreateTime
}

// NewestSnapshots returns the segment that took snapshots last or, if none has any, the one that was read last.
func NewestSnapshots(segments []*Segment) *Segment {
	sorted := slices.SortedFunc(slices.Values(segments), NewestFirst)
	return sorted[max(slices.IndexFunc(sorted, func(s *Segment) bool { return len(s.Snapshots) > 0 }), 0)]
}

// NewestFirst orders segments by the age of their snapshots. After a refresh that is not the order of their ranges.
func NewestFirst(a, b *Segment) int {
	return cmp.Or(cmp.Compare(b.ReadAt(), a.ReadAt()), cmp.Compare(b.Start, a.Start))
}

// SetSnapshotAsRead records a merged segment's newest snapshot of DB.TABLE, before older rows were added to it.
func (s *Segment) SetSnapshotAsRead(table, path string) {
	s.Snapshots = Properties(s.Snapshots).With(Properties{asReadPrefix + table: path})
}

// SnapshotAsRead is like SnapshotPath, but the snapshot lacks the rows that a merge kept of keys that had gone.
func (c *Cube) SnapshotAsRead(s *Segment, table string) string {
	return cmp.Or(s.Snapshots[asReadPrefix+table], c.SnapshotPath(s, table))
}

// SetSameKeys records the lookup tables that had the same keys in all builds of a merged segment.
func (s *Segment) SetSameKeys(tables []string) { s.setInfo(sameKeysKey, strings.Join(tables, ",")) }

// HasSameKeys reports whether all of the segment's rows were joined to just the keys of its snapshot of DB.TABLE.
func (s *Segment) HasSameKeys(table string) bool {
	return !s.IsMerged || slices.Contains(strings.Split(s.AdditionalInfo[sameKeysKey], ","), table)
}

// FilteredDerived returns the columns of the model's filter that queries read from a snapshot.
func (c *Cube) FilteredDerived() (columns []*Column) {
	for _, name := range sql.Names(c.Model.Filter, sql.Hive) {
		col, _ := c.Model.Column(name.Text)
		if slices.ContainsFunc(c.Derived, func(d Derived) bool { return d.Column == col && d.Lookup != nil }) {
			columns = lists.AppendNew(columns, col)
		}
	}
	return columns
}

// SetUnchanged records those of FilteredDerived in which no key's value changed between the builds of a merged segment.
func (s *Segment) SetUnchanged(identities []string) {
	if len(identities) > 0 {
		s.setInfo(unchangedKey, strings.Join(identities, ","))
	}
}

// IsUnchanged reports whether the filter saw, in all of the segment's builds, the values that its snapshot has for a column.
func (s *Segment) IsUnchanged(c *Column) bool {
	return !s.IsMerged || slices.Contains(strings.Split(s.AdditionalInfo[unchangedKey], ","), c.ID)
}
