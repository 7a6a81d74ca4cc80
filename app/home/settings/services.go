package settings

import (
	"errors"
	"time"
	_ "time/tzdata" // containers often have no zone files

	"golang.org/x/text/encoding/htmlindex"

	"kylin-go/internal/base/setting"
)

// Where a home's services are, and what the process may use.
var (
	HiveURL = setting.String("kylin-go.hive.url", "",
		"HiveServer2, as `jdbc:hive2://host:10000/default`. Unset: the home's `warehouse/`.")
	WorkingDir = setting.String("kylin.env.hdfs-working-dir", "",
		"The working directory, local or `hdfs://`. Unset: the home's `work/`; beside Kylin, `/kylin` on HDFS.")
	Storage = setting.Choice("kylin-go.storage", "",
		"Where cubes are stored: `hbase`, or `embedded` in the home's `hbase/`. Unset: `hbase` with HBase metadata or beside Kylin.",
		"embedded", "hbase")
	Standalone = setting.Bool("kylin-go.standalone", "false",
		"Set to `true` if no Kylin server shares the HBase or MySQL metadata.")
	Memory = setting.Size("kylin-go.memory", "",
		"The memory that the process may use, such as `8GB`. Unset: 60% of what the machine or container allows.")
	Workers = setting.Int("kylin-go.workers", "",
		"How many cores to use. A small `kylin-go.memory` lowers it to one for each 64MB, though not below two. Unset: all that the machine or container allows.", 1)
	TempDir = setting.String("kylin-go.temp-dir", "",
		"The local folder for what does not fit in memory. Unset: the system's temporary folder.")
	TimeZone = setting.New("kylin-go.timezone", "Local",
		"The zone whose date is \"today\", such as `Asia/Shanghai`. `Local` is the machine's.",
		func(name string) (*time.Location, error) {
			zone, err := time.LoadLocation(name)
			if err != nil {
				return nil, errors.New("use a zone name such as UTC or Asia/Shanghai")
			}
			return zone, nil
		})
	LossyColumns = setting.List("kylin-go.lossy-columns", "",
		"Columns (`ALIAS.COLUMN`) whose values may be truncated, wrapped or rounded as Kylin does, instead of stopping the build.")
	NullMinMax = setting.Choice("kylin-go.null-min-max", "",
		"What MIN or MAX stores for a group of only NULLs: `zero` or `extreme`. Unset: `extreme`, but beside Kylin a build that meets such a group stops.",
		"zero", "extreme")
)

// How the cluster's services are reached.
var (
	Timeout = setting.Duration("kylin-go.timeout", "30s",
		"How long HDFS, HiveServer2 or HBase may stay silent before the command fails. A NameNode's failover gets ten times as long, and HBase's recovery twenty.")
	HiveQueryTimeout = setting.Duration("kylin-go.hive.query-timeout", "6h",
		"How long a Hive query may wait and run before it is cancelled.")
	Route = setting.Choice("kylin-go.hive.route", "auto",
		"Who makes the flat table: `direct` reads the tables' files, `hive` has Hive run the query, and `auto` is direct wherever that is sure to give Hive's answer.",
		"auto", "direct", "hive")
	HiveUser = setting.String("kylin-go.hive.user", "",
		"The user for HiveServer2, whose password is taken from `KYLIN_GO_HIVE_PASSWORD`. Unset: the URL's, or Hadoop's user.")
	Keytab = setting.String("kylin-go.kerberos.keytab", "",
		"The keytab to log in with. Unset: the ticket cache that `kinit` wrote.")
	Principal = setting.String("kylin-go.kerberos.principal", "",
		"The principal to log in as, such as `etl@EXAMPLE.COM`. Unset: the only one in the keytab.")
)

// HBase, and the metadata stores beside Kylin.
var (
	Coprocessor = setting.String("kylin-go.hbase.coprocessor", "",
		"Kylin's coprocessor jar, local or `hdfs://`, or `none`. Unset: the newest in the working directory's `coprocessor/`, which must exist beside Kylin.")
	ReadFiles = setting.Bool("kylin-go.hbase.read-files", "true",
		"Whether large scans read a table's HFiles on HDFS, if this user may read both the files and the table.")
	HBaseFS = setting.String("kylin.storage.hbase.cluster-fs", "",
		"HBase's file system, such as `hdfs://hbase-cluster:8020`, if that is not the working directory's.")
	HBaseHDFSFile = setting.String("kylin.storage.hbase.cluster-hdfs-config-file", "",
		"A site file with the name service of HBase's file system: in the home, `$KYLIN_HOME/conf` or beside the other site files.")
	BigCellDir = setting.String("kylin.env.hdfs-metastore-bigcell-dir", "",
		"Where MySQL metadata keeps its large resources. Unset: the working directory. Without a scheme, on HBase's file system.")
	JDBCFS = setting.String("kylin.storage.columnar.jdbc.file-system", "",
		"The file system for MySQL metadata's large resources, if `kylin.env.hdfs-metastore-bigcell-dir` is unset.")
)

// How local CSV files are read, where they do not show it themselves.
var (
	DecimalMark = setting.Choice("kylin-go.csv.decimal-mark", "auto",
		"Whether a half is `0.5` or `0,5` in CSV files. `table load` records it with the table.", "auto", "point", "comma")
	DateOrder = setting.Choice("kylin-go.csv.date-order", "auto",
		"Whether `01/02/2024` in CSV files has the day or the month first. `table load` records it with the table.", "auto", "dmy", "mdy")
	Encoding = setting.New("kylin-go.csv.encoding", "",
		"The encoding of CSV files without a byte order mark, such as `windows-1252` or `gbk`, if it is not UTF-8. `table load` records it with the table.", parseEncoding)
	TextColumns = setting.List("kylin-go.csv.text-columns", "",
		"Columns of CSV files, as `COLUMN` or `TABLE.COLUMN`, that are text although they look like numbers or dates. `table load` records them with the table.")
	NumberColumns = setting.List("kylin-go.csv.number-columns", "",
		"Columns of CSV files, as `COLUMN` or `TABLE.COLUMN`, in which `1.1` and `1.10` are one value and `NA` is NULL, even in a dimension. `table load` records them with the table.")
)

// parseEncoding gives an encoding's standard name.
func parseEncoding(name string) (string, error) {
	encoding, err := htmlindex.Get(name)
	if err != nil {
		return "", errors.New("want an encoding such as utf-8, windows-1252, gbk or shift_jis")
	}
	return htmlindex.Name(encoding)
}
