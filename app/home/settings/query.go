package settings

import (
	"kylin-go/internal/base/setting"
)

// Queries.
var (
	QueryMemory = setting.Size("kylin-go.query.memory", "0", "Memory for one query's groups, sorts and joins, which spill past it. 0 is half of kylin-go.memory, or a share of it in serve.")
	ModelRows   = setting.Bool("kylin-go.query.model-rows", "false",
		"Whether a query on source tables gets the model's rows, as in Kylin: the model's filter and joins apply even where the query leaves them out.")
)

// The limits of the serve command.
var (
	ServeJobs = setting.Int("kylin-go.serve.jobs", "2",
		"How many builds and merges `serve` runs at once. They divide half of `kylin-go.memory`.", 1)
	ServeQueries = setting.Int("kylin-go.serve.queries", "",
		"How many queries `serve` runs at once. They divide the half of `kylin-go.memory` that jobs do not use. Unset: twice the cores.", 1)
	ServeTimeout = setting.Duration("kylin-go.serve.timeout", "5m",
		"How long a call to `serve` may take, including time in the queue. Jobs have no limit.")
	ServeQueryLogSize = setting.Size("kylin-go.serve.query-log-size", "64MB",
		"The largest total size of the file of `serve --query-log` and its rotated copy.")
	ServeResultSize = setting.Size("kylin-go.serve.max-result", "256MB",
		"The largest reply to a query, if the query's share of memory allows it. A larger one is refused, never truncated.")
)
