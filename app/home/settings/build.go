package settings

import (
	"kylin-go/cubing/shard"
	"kylin-go/internal/base/setting"
	"kylin-go/metadata"
)

// The life of jobs and segments.
var (
	ClusterServers = setting.List("kylin.server.cluster-servers", "",
		"The Kylin servers to tell about changes, as `[user:password@]host:port,...`, or `none`. Required beside Kylin.")
	NotifyTimeout = setting.Duration("kylin-go.notify-timeout", "30s",
		"How long a Kylin server may take to reload a cube.")
	AllowEmptySegment = setting.Bool("kylin.job.allow-empty-segment", "true",
		"Whether a range without rows gives an empty segment and a warning, rather than a failure.")
	AutoReady = setting.Bool("kylin.job.cube-auto-ready-enabled", "true",
		"Whether a build enables its cube.")
	CuboidFiles = setting.Bool("kylin-go.cuboid-files", "",
		"Whether to also write the files that Kylin's own merge reads. Unset: only with the working directory on HDFS. Always beside Kylin.")
	StaleAfter = setting.Duration("kylin-go.job.stale-after", "2m",
		"How long a build's heartbeat may be silent before another run takes over its range.")
	KeepJobs = setting.Int("kylin-go.job.keep", "100",
		"How many job records `cleanup` keeps for each cube, in addition to those of its current segments.", 0)
	CleanupGrace = setting.Duration("kylin-go.cleanup.grace", "24h",
		"How long `cleanup` keeps what was replaced, for `cube rollback` and the queries that may still read it.")
)

// Cuboid statistics, and the choice of cuboids from them.
var (
	SketchPrecision = setting.Int("kylin.job.sampling-hll-precision", "14",
		"The precision of the HyperLogLog sketches in statistics files. The files do not record it, so it must be as on Kylin's server.", 4)
	SizeRatio = setting.Float("kylin.cube.size-estimate-ratio", "0.25",
		"Scales keys and plain measures in Kylin's estimate of sizes, which `stats --kylin` prints.")
	DistinctSizeRatio = setting.Float("kylin.cube.size-estimate-countdistinct-ratio", "0.5", "Scales distinct counts in Kylin's estimate of sizes.")
	TopNSizeRatio     = setting.Float("kylin.cube.size-estimate-topn-ratio", "0.5", "Scales TOP_N in Kylin's estimate of sizes.")

	Planner = setting.Bool("kylin.cube.cubeplanner.enabled", "true",
		"Lets a cube's first build choose its cuboids, if it has too many or has mandatory ones.")
	PlannerThreshold = setting.Int("kylin.cube.cubeplanner.algorithm-threshold-greedy", "8",
		"A first build chooses among its cuboids if there are more than 2 to this power.", 0)
	PlannerExpansion = setting.Float("kylin.cube.cubeplanner.expansion-threshold", "15",
		"The cuboids that a first build chooses fit in this many times the base cuboid's size.")
	PlannerMinBenefit = setting.Float("kylin.cube.cubeplanner.bpus-min-benefit-ratio", "0.01",
		"A chosen cuboid saves queries at least this many rows for each row that it stores.")
)

// Where rows are cubed, and the size of the tasks on YARN or Spark.
var (
	Engine = setting.Choice("kylin-go.engine", "local",
		"Where builds and merges run: `local`, in this process; `yarn`, as Hadoop Streaming jobs; or `spark`, through `spark-submit`.", "local", "yarn", "spark")
	StreamingJar = setting.String("kylin-go.yarn.streaming-jar", "",
		"The path of `hadoop-streaming.jar` on this machine. Unset: it is looked for beside the jars of `hadoop classpath`.")
	Queue = setting.String("kylin-go.yarn.queue", "",
		"The YARN queue. Unset: `mapreduce.job.queuename` or `spark.yarn.queue`.")
	TaskMemory = setting.Size("kylin-go.yarn.task-memory", "",
		"The memory of each task, such as `4GB`. Unset: `mapreduce.map.memory.mb` and `mapreduce.reduce.memory.mb`, or a task's share of Spark's executor, or else 3 GB.")
	MapperRows = setting.Int("kylin-go.yarn.mapper-rows", "25000000",
		"About how many source rows each mapper takes.", 1)
	ReducerSize = setting.Size("kylin-go.yarn.reducer-size", "1GB",
		"About how many bytes of the cube, before compression, each reducer makes.")
	MinReducers = setting.Int("kylin.engine.mr.min-reducer-number", "1", "The fewest reducers on YARN or Spark.", 1)
	MaxReducers = setting.Int("kylin.engine.mr.max-reducer-number", "500", "The most reducers on YARN or Spark.", 1)
)

// How a segment is cut into regions.
var (
	regionSmall  = setting.Size("kylin-go.region-size.small", "10GB", "The stored bytes in a region, for a model of capacity SMALL.")
	regionMedium = setting.Size("kylin-go.region-size.medium", "20GB", "The stored bytes in a region, for a model of capacity MEDIUM, the default.")
	regionLarge  = setting.Size("kylin-go.region-size.large", "100GB", "The stored bytes in a region, for a model of capacity LARGE.")
	regionCut    = setting.Float("kylin.storage.hbase.region-cut-gb", "", "The GB in a region, whatever the model's capacity.")
	minRegions   = setting.Int("kylin.storage.hbase.min-region-count", "1", "The fewest regions in a segment.", 1)
	maxRegions   = setting.Int("kylin.storage.hbase.max-region-count", "500", "The most regions in a segment.", 1)
)

// Regions returns the bounds of a cube's region plan, given its settings.
func Regions(s *Settings, cube *metadata.Cube) shard.Options {
	size := regionMedium.Get(s)
	switch {
	case regionCut.Get(s) > 0:
		size = int64(regionCut.Get(s) * (1 << 30))
	case cube.Model.Capacity == "SMALL":
		size = regionSmall.Get(s)
	case cube.Model.Capacity == "LARGE":
		size = regionLarge.Get(s)
	}
	return shard.Options{RegionBytes: size, MinRegions: minRegions.Get(s), MaxRegions: maxRegions.Get(s)}
}
