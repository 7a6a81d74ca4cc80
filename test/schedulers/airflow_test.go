package schedulers

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"kylin-go/app/build"
	"kylin-go/app/home"
	"kylin-go/internal/base/progress"
	"kylin-go/internal/hadoop/vfs"
	"kylin-go/test/harness"
	"kylin-go/test/harness/hbasehome"
	"kylin-go/test/testenv"
)

// An airflow is a scheduler, a DAG processor and an API server over SQLite, all on loopback.
type airflow struct {
	t        *testing.T
	bin, dir string
	env      []string
}

func startAirflow(t *testing.T, prefix string, env ...string) *airflow {
	a := &airflow{t: t, bin: filepath.Join(prefix, "bin"), dir: t.TempDir()}
	testenv.CopyDir(t, testenv.Root("examples", "airflow"), filepath.Join(a.dir, "dags"))
	testenv.CopyDir(t, "testdata", filepath.Join(a.dir, "dags"))
	address := testenv.StoppedServer(t)
	_, port, _ := net.SplitHostPort(address)
	a.env = append(append(os.Environ(), env...),
		"PATH="+strings.Join([]string{filepath.Dir(harness.Binary(t)), a.bin, os.Getenv("PATH")}, ":"),
		"TZ=Asia/Shanghai", "AIRFLOW__CORE__DEFAULT_TIMEZONE=Asia/Shanghai", "AIRFLOW_HOME="+a.dir,
		"AIRFLOW__CORE__LOAD_EXAMPLES=false", "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION=false",
		"AIRFLOW__CORE__PARALLELISM=3", "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY=5", "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT=300",
		"AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT=400", "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL=3600",
		"AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT=60", "AIRFLOW__API_AUTH__JWT_SECRET="+rand.Text()+rand.Text()+rand.Text(),
		// Nothing listens or calls beyond loopback.
		"AIRFLOW__API__HOST=127.0.0.1", "AIRFLOW__API__PORT="+port, "AIRFLOW__API__BASE_URL=http://"+address,
		"AIRFLOW__CORE__EXECUTION_API_SERVER_URL=http://"+address+"/execution/", "AIRFLOW__CORE__HOSTNAME_CALLABLE=socket.gethostname",
		"AIRFLOW__METRICS__STATSD_ON=false", "AIRFLOW__METRICS__OTEL_ON=false", "AIRFLOW__TRACES__OTEL_ON=false", "AIRFLOW__SENTRY__SENTRY_ON=false",
		"OTEL_SDK_DISABLED=true", "SCARF_ANALYTICS=false", "DO_NOT_TRACK=1", "no_proxy=*")
	t.Cleanup(func() {
		logs, _ := filepath.Glob(filepath.Join(a.dir, "logs", "dag_id=*", "*", "*", "*.log"))
		for _, log := range logs {
			if text, _ := os.ReadFile(log); t.Failed() && strings.Contains(string(text), "Task failed with exception") {
				t.Logf("%s:\n%s", log, text)
			}
		}
	})
	a.run("db", "migrate")
	a.start("api-server", "--apps", "execution")
	a.start("dag-processor")
	a.await("the DAGs", "select count(*) from serialized_dag", "2")
	return a
}

func (a *airflow) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(a.bin, program), args...)
	cmd.Env, cmd.Dir = a.env, a.dir
	return cmd
}

func (a *airflow) run(args ...string) { testenv.Output(a.t, a.command("airflow", args...)) }

// start runs a daemon, in a process group of its own, until the test ends.
func (a *airflow) start(args ...string) {
	log, err := os.Create(filepath.Join(a.dir, args[0]+".log"))
	check(a.t, err)
	cmd := a.command("airflow", args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	check(a.t, cmd.Start())
	a.t.Cleanup(func() {
		defer log.Close()
		cmd.Process.Signal(syscall.SIGTERM)
		impatient := time.AfterFunc(30*time.Second, func() { cmd.Process.Kill() })
		defer impatient.Stop()
		cmd.Wait()
		syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if text, _ := os.ReadFile(log.Name()); a.t.Failed() {
			a.t.Logf("%s:\n%s", args[0], text[max(len(text)-3000, 0):])
		}
	})
}

// sql reads Airflow's database, and gives a line for each row.
func (a *airflow) sql(query string) string {
	const script = "import sqlite3, sys\nfor row in sqlite3.connect('airflow.db', timeout=60).execute(sys.argv[1]): print(*row)"
	return strings.TrimSpace(testenv.Output(a.t, a.command("python", "-S", "-c", script, query)))
}

func (a *airflow) await(what, query, want string) {
	a.t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); a.sql(query) != want; time.Sleep(2 * time.Second) {
		if time.Now().After(deadline) {
			a.t.Fatalf("waited in vain for %s:\n%s\n%s", what, a.sql("select stacktrace from import_error"),
				a.sql("select run_id, task_id, state, try_number from task_instance"))
		}
	}
	a.t.Log("saw", what)
}

func (a *airflow) want(query string, lines ...string) {
	a.t.Helper()
	got := a.sql(query)
	a.t.Log("\n" + got)
	if diff := cmp.Diff(strings.Join(lines, "\n"), got); diff != "" {
		a.t.Error(diff)
	}
}

// reserve holds a day of the cube, as a rival build would, until release is called.
func reserve(t *testing.T, dir string, day time.Time) (release func()) {
	h, err := home.Open(dir, nil)
	check(t, err)
	tracker := progress.New(io.Discard, progress.Plain)
	j, err := build.NewBuild(t.Context(), h, build.Request{Cube: "sales", From: day, To: day.AddDate(0, 0, 1)}, tracker)
	check(t, err)
	return func() {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		j.Run(ended)
		tracker.Close()
		h.Close()
	}
}

func TestAirflow(t *testing.T) {
	prefix, cluster, h := installed(t, "KYLIN_GO_AIRFLOW"), testenv.Cluster(t), harness.Shop(t)
	h.Write("warehouse/shop/orders/dt=2024-01-04/data.txt", "1,tea,fay,1,1.25\n")
	orders := vfs.Join(h.MoveToHive(cluster).Dir, "orders")
	h.Set("kylin-go.standalone=true")
	hbasehome.Move(t, h, cluster)
	write := func(day int, name, text string) {
		check(t, testenv.FS().WriteFile(t.Context(), vfs.Join(orders, fmt.Sprintf("dt=2024-01-%02d", day), name), []byte(text)))
	}
	write(1, "_SUCCESS", "")
	write(2, "_SUCCESS", "")
	release := reserve(t, h.Dir, time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC))
	a := startAirflow(t, prefix, "AIRFLOW_VAR_KYLIN_GO_HOME="+h.Dir, "AIRFLOW_VAR_ORDERS_LOCATION="+orders,
		fmt.Sprintf("AIRFLOW_CONN_KYLIN_DEFAULT=kylin://%s:%s@%s/shop", harness.ServeUser, harness.ServePassword, h.Serve().Address))

	// Airflow stores times in UTC.
	const backfill = ` from task_instance t join dag_run r using (dag_id, run_id) where r.run_type = 'backfill' `
	a.run("backfill", "create", "--dag-id", "nightly_cube", "--from-date", "2024-01-01", "--to-date", "2024-01-03", "--max-active-runs", "1")
	a.start("scheduler", "--skip-serve-logs") // Only now, as SQLite would refuse one of the two writers.
	a.await("a sync that must be retried", "select count(*)"+backfill+"and task_id = 'sync' and (t.state = 'up_for_retry' or try_number > 1)", "1")
	release()
	a.await("the third day wait", "select count(distinct ti_id) from task_reschedule where ti_id in (select t.id"+backfill+")", "1")
	write(3, "_SUCCESS", "")
	a.await("three days end", "select count(*) from dag_run where run_type = 'backfill' and state in ('success', 'failed')", "3")
	a.want("select substr(data_interval_start, 1, 16), r.state, try_number"+backfill+"and task_id = 'sync' order by 1",
		"2023-12-31 16:00 success 1", "2024-01-01 16:00 success 2", "2024-01-02 16:00 success 1")
	a.want("select value ->> '$' from xcom where task_id = 'announce' order by run_id",
		"sales has taken in 3 source rows", "sales has taken in 2 source rows", "sales has taken in 3 source rows")

	write(2, "late.txt", "2,jam,gus,1,100.00\n")
	a.run("dags", "trigger", "through_serve")
	a.await("Kylin's operator end", "select count(*) from dag_run where dag_id = 'through_serve' and state in ('success', 'failed')", "1")
	a.want("select task_id, state, try_number from task_instance where dag_id = 'through_serve' order by 1",
		"build success 1", "hopeless failed 1", "merge success 1", "query success 1", "refresh success 1")
	a.want("select value ->> '$' from xcom where task_id = 'query'", "['20240101000000_20240105000000'] "+
		"[('2024-01-01', 3, 9.25), ('2024-01-02', 3, 111.0), ('2024-01-03', 3, 21.0), ('2024-01-04', 1, 1.25)]")
}
