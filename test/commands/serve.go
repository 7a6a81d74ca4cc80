package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"kylin-go/test/cost"
)

// A server is `kylin-go serve`, with a hashed login and the query log.
type server struct {
	*home
	url string
}

// serving times what calls does with a new server. It gives the seconds of each try, of which the median counts.
// The CPU is the server's whole, divided among the tries.
func (h *home) serving(label string, calls func(server) []float64) {
	if h.err != nil {
		return
	}
	password := rand.Text()
	hash := exec.CommandContext(h.ctx, h.binary, "serve", "login", "etl")
	hash.Stdin = strings.NewReader(password)
	line, err := hash.Output()
	h.check(err)
	h.write("logins", string(line))

	log, logged, err := os.Pipe()
	if h.check(err); h.err != nil {
		return
	}
	defer log.Close()
	cmd := exec.CommandContext(h.ctx, h.binary, "--home", h.dir, "serve", "--listen=127.0.0.1:0", "--log-format=json",
		"--logins", filepath.Join(h.dir, "logins"), "--query-log", h.queryLog())
	cmd.Env, cmd.Stderr = append(os.Environ(), "KYLIN_GO_USER=etl"), logged
	if h.check(errors.Join(cmd.Start(), logged.Close())); h.err != nil {
		return
	}
	var listening struct{ Address string }
	first, _ := bufio.NewReader(log).ReadBytes('\n')
	if json.Unmarshal(first, &listening) != nil || listening.Address == "" {
		h.check(fmt.Errorf("serve did not start: %s", first))
	}
	times := calls(server{h, "http://etl:" + password + "@" + listening.Address + "/kylin/api/"})
	if h.check(errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())); h.err != nil {
		return
	}
	slices.Sort(times)
	c := cost.OfEnded(cmd.ProcessState)
	c.Seconds, c.CPUSeconds = times[len(times)/2], c.CPUSeconds/float64(len(times))
	h.timings = append(h.timings, timing{label, c})
}

func (h *home) queryLog() string { return filepath.Join(h.dir, "queries.log") }

// repeated times a call that one client repeats over one connection.
func (h *home) repeated(label, method, path string, body any) {
	h.serving(label, func(s server) (times []float64) {
		for began := time.Now(); h.err == nil && (len(times) == 0 || len(times) < 300*h.runs && time.Since(began).Seconds() < float64(h.runs)/2); {
			start := time.Now()
			h.check(s.call(method, path, body, nil))
			times = append(times, time.Since(start).Seconds())
		}
		return times
	})
}

func (h *home) served(label, sql string, params ...any) {
	h.repeated(label, http.MethodPost, "query", map[string]any{"sql": sql, "params": params})
}

// servedJob times a job, from its request until a client that polls sees it finished.
func (h *home) servedJob(label, cube string, request map[string]any) {
	h.serving(label, func(s server) []float64 {
		var job struct {
			UUID, Error string
			Status      string `json:"job_status"`
		}
		start := time.Now()
		h.check(s.call(http.MethodPut, "cubes/"+cube+"/build", request, &job))
		for h.err == nil && (job.Status == "PENDING" || job.Status == "RUNNING") {
			time.Sleep(10 * time.Millisecond)
			h.check(s.call(http.MethodGet, "jobs/"+job.UUID, nil, &job))
		}
		if job.Status != "FINISHED" {
			h.check(fmt.Errorf("the job is %s: %s", job.Status, job.Error))
		}
		return []float64{time.Since(start).Seconds()}
	})
}

// call drops the reply if result is nil.
func (s server) call(method, path string, body, result any) error {
	data, _ := json.Marshal(body) // only strings and numbers
	request, err := http.NewRequestWithContext(s.ctx, method, s.url+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: 5 * time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		reply, _ := io.ReadAll(response.Body)
		return fmt.Errorf("serve: %s: %s", response.Status, reply)
	case result != nil:
		return json.NewDecoder(response.Body).Decode(result)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
