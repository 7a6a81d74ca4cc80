package metadata

import (
	"maps"
	"slices"
)

// A Status is the state of a cube or a segment. Only what is Ready is queried.
type Status string

// The states.
const (
	Ready        Status = "READY"
	Disabled     Status = "DISABLED"      // a cube
	New          Status = "NEW"           // a segment being built
	ReadyPending Status = "READY_PENDING" // a segment waiting for Kylin's cube planner
)

// A CubeInstance is the state of a cube. It is the only entity that a build changes.
type CubeInstance struct {
	Header
	Name        string            `json:"name"`
	Owner       string            `json:"owner,omitempty"`
	Descriptor  string            `json:"descriptor"` // the name of its CubeDesc
	DisplayName string            `json:"display_name,omitempty"`
	Cost        int               `json:"cost"`
	Status      Status            `json:"status,omitempty"`
	Segments    []*Segment        `json:"segments"` // by start, then end
	CreateTime  int64             `json:"create_time_utc"`
	CuboidBytes []byte            `json:"cuboid_bytes"`       // the planner's choice, if any: see SetPlannedCuboids
	Snapshots   map[string]string `json:"snapshots,omitzero"` // DB.TABLE to the path of its global snapshot

	CuboidBytesRecommend []byte `json:"cuboid_bytes_recommend"`
	CuboidLastOptimized  int64  `json:"cuboid_last_optimized"`
}

const defaultCost = 50

// NewCubeInstance returns a disabled cube with no segments.
func NewCubeInstance(name, descriptor string) *CubeInstance {
	return &CubeInstance{
		Header: NewHeader(), Name: name, Descriptor: descriptor, DisplayName: name,
		Cost: defaultCost, Status: Disabled, Segments: []*Segment{}, CreateTime: NextTimestamp(0),
	}
}

// Clone returns a copy of the cube, with a copy of each segment.
func (c *CubeInstance) Clone() *CubeInstance {
	clone := *c
	clone.Snapshots = maps.Clone(c.Snapshots)
	clone.Segments = slices.Clone(c.Segments)
	for i, s := range c.Segments {
		clone.Segments[i] = new(*s)
	}
	return &clone
}

// A Segment is the part of a cube built from one range of the source. Its UUID identifies it; names repeat.
// Copies share its maps and slices, so its methods replace those and never write into them.
type Segment struct {
	UUID              string                    `json:"uuid"`
	Name              string                    `json:"name"`
	Table             string                    `json:"storage_location_identifier"` // in HBase
	Start             int64                     `json:"date_range_start"`
	End               int64                     `json:"date_range_end"`
	SourceOffsetStart int64                     `json:"source_offset_start"` // 0 unless from Kafka
	SourceOffsetEnd   int64                     `json:"source_offset_end"`
	Status            Status                    `json:"status"`
	SizeKB            int64                     `json:"size_kb"`
	IsMerged          bool                      `json:"is_merged"`
	EstimateRatio     []any                     `json:"estimate_ratio"`
	InputRecords      int64                     `json:"input_records"` // queries skip a segment with 0
	InputRecordsSize  int64                     `json:"input_records_size"`
	LastBuildTime     int64                     `json:"last_build_time"`
	LastBuildJobID    string                    `json:"last_build_job_id,omitempty"`
	CreateTime        int64                     `json:"create_time_utc"`
	CuboidShards      map[CuboidID]int          `json:"cuboid_shard_nums,omitzero"` // absent means 1
	TotalShards       int                       `json:"total_shards"`
	BlackoutCuboids   []CuboidID                `json:"blackout_cuboids,omitzero"`
	BinarySignature   *string                   `json:"binary_signature"`
	Dictionaries      map[string]string         `json:"dictionaries,omitzero"` // identity to path
	Snapshots         map[string]string         `json:"snapshots,omitzero"`    // DB.TABLE to path
	RowKeyStats       [][]any                   `json:"rowkey_stats,omitzero"` // identity, dictionary size, id bytes
	StreamCheckpoint  *string                   `json:"stream_source_checkpoint"`
	AdditionalInfo    map[string]string         `json:"additionalInfo,omitempty"` // the only private data that Kylin keeps
	DimensionRanges   map[string]DimensionRange `json:"dimension_range_info_map,omitempty"`
}

// A DimensionRange is the least and greatest text of a column in a segment; both are nil if all were NULL.
type DimensionRange struct {
	Min *string `json:"min"`
	Max *string `json:"max"`
}
