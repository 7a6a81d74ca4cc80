// Package live checks kylin-go beside a running Kylin server.
package live

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"kylin-go/internal/base/lists"
	"kylin-go/metadata"
	"kylin-go/test/harness"
	"kylin-go/test/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A server is Kylin, with an HBase and an HDFS of its own.
type server struct {
	dir, url, workDir string
	// cleaning keeps cubes from being defined during a cleanup, which could not load them and would take their files.
	// Long runs of queries hold it too, as a cleanup would only take their CPU.
	cleaning *sync.Mutex
}

// startServer points this process's environment at a new server, which has the given settings.
func startServer(t *testing.T, settings ...string) server {
	testenv.OracleCommand(t) // for its JDK 8
	cluster := testenv.StartCluster(t, testenv.Spec{PortPrefix: 265})
	s := server{filepath.Join(cluster.Dir, "logs", "live"), "http://127.0.0.1:26670/kylin/api/", cluster.HDFS + "/user/kylin/kylin_metadata", new(sync.Mutex)}
	harness.At(t, s.dir).Write("overrides/kylin.properties", strings.Join(settings, "\n")+"\n")
	t.Setenv("LIVE_DIR", s.dir)
	t.Setenv("LIVE_HDFS", cluster.HDFS+"/user")
	t.Setenv("LIVE_PORT_PREFIX", "266")
	t.Cleanup(func() { testenv.Output(t, script("down")) })
	testenv.Output(t, script("up"))
	t.Setenv("HADOOP_CONF_DIR", filepath.Join(s.dir, "conf"))
	t.Setenv("HBASE_CONF_DIR", filepath.Join(s.dir, "conf"))
	return s
}

func script(args ...string) *exec.Cmd {
	return exec.Command(testenv.Root("test", "live", "kylin-live"), args...)
}

// home gives a folder the server's settings, as a user who moves from Kylin would.
func (s server) home(t *testing.T, dir string) harness.Home {
	text, err := os.ReadFile(filepath.Join(s.dir, "conf", "kylin.properties"))
	testenv.Check(t, err)
	h := harness.At(t, dir)
	h.Set(string(text), "kylin-go.timeout=3m", "kylin-go.notify-timeout=3m")
	return h
}

// call sends JSON to the REST API, and decodes the reply unless result is nil.
func (s server) call(method, path string, body, result any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, s.url+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if request.URL.User == nil {
		request.SetBasicAuth("ADMIN", "KYLIN")
	}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		var failure struct{ Msg string }
		_ = json.NewDecoder(reply.Body).Decode(&failure) // The status may be all there is.
		return fmt.Errorf("%s: %s: %.300s", path, reply.Status, failure.Msg)
	}
	if result == nil {
		_, err = io.Copy(io.Discard, reply.Body)
		return err
	}
	return json.NewDecoder(reply.Body).Decode(result)
}

var client = &http.Client{Timeout: 5 * time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

// query returns an answer as CSV without the header, and whether it came from Kylin's cache.
func (s server) query(project, sql string, useCache bool) (rows string, cached bool, err error) {
	var reply struct {
		Results          [][]*string
		ExceptionMessage string
		StorageCacheUsed bool
	}
	toggles := map[string]string{"DEBUG_TOGGLE_DISABLE_QUERY_CACHE": fmt.Sprint(!useCache)}
	if err := s.call(http.MethodPost, "query", map[string]any{"project": project, "sql": sql, "backdoorToggles": toggles}, &reply); err != nil {
		return "", false, err
	}
	if reply.ExceptionMessage != "" {
		return "", false, fmt.Errorf("Kylin: %.500s", reply.ExceptionMessage)
	}
	var text strings.Builder
	for _, row := range reply.Results {
		fmt.Fprintln(&text, strings.Join(lists.Map(row, csvField), ","))
	}
	return text.String(), reply.StorageCacheUsed, nil
}

func csvField(value *string) string {
	if value == nil {
		return ""
	}
	return `"` + strings.ReplaceAll(*value, `"`, `""`) + `"`
}

// segments describes the segments in Kylin's cache, as in "2024-01-01 to 2024-01-02 READY".
func (s server) segments(t *testing.T, cube string) string {
	t.Helper()
	var instance metadata.CubeInstance
	testenv.Check(t, s.call(http.MethodGet, "cubes/"+cube, nil, &instance))
	return strings.Join(lists.Map(instance.Segments, func(s *metadata.Segment) string { return fmt.Sprint(s.Range(), " ", s.Status) }), ", ")
}

// awaitSegments waits for what Kylin does in the background.
func (s server) awaitSegments(t *testing.T, cube, want string) {
	t.Helper()
	deadline := time.Now().Add(5 * time.Minute)
	for got := s.segments(t, cube); got != want; got = s.segments(t, cube) {
		if time.Now().After(deadline) {
			t.Fatalf("Kylin has %s; want %s", got, want)
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// A cleaner runs Kylin's StorageCleanupJob and MetadataCleanupJob.
type cleaner struct {
	server
	input  io.Writer
	output *bufio.Reader
}

// startCleaner starts a JVM whose clock is the given time ahead.
func (s server) startCleaner(t *testing.T, ahead time.Duration) cleaner {
	log, err := os.CreateTemp(s.dir, "cleanup*.log")
	testenv.Check(t, err)
	defer log.Close()
	cmd := script("cleanup")
	cmd.Env = append(os.Environ(), fmt.Sprint("LIVE_CLOCK_AHEAD=", int(ahead.Seconds())))
	cmd.Stderr = log
	input, err := cmd.StdinPipe()
	testenv.Check(t, err)
	output, err := cmd.StdoutPipe()
	testenv.Check(t, err)
	testenv.Check(t, cmd.Start())
	t.Cleanup(func() {
		input.Close()
		testenv.Check(t, cmd.Wait())
	})
	return cleaner{s, input, bufio.NewReader(output)}
}

// run runs both jobs, and returns the names of what they deleted.
func (c cleaner) run() (string, error) {
	c.cleaning.Lock()
	defer c.cleaning.Unlock()
	if _, err := fmt.Fprintln(c.input); err != nil {
		return "", err
	}
	return c.output.ReadString('\n')
}

// repeat runs both jobs over and over until the test ends.
func (c cleaner) repeat(t *testing.T) {
	_, err := c.run() // The first time is slow.
	testenv.Check(t, err)
	done := make(chan error)
	go func() {
		for err == nil && t.Context().Err() == nil {
			time.Sleep(300 * time.Millisecond)
			_, err = c.run()
		}
		done <- err
	}()
	t.Cleanup(func() { testenv.Check(t, <-done) })
}
