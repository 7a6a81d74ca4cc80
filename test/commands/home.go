package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"kylin-go/internal/hadoop/hbaserpc"
	"kylin-go/internal/hadoop/vfs"
	"kylin-go/test/cost"
	"kylin-go/test/testenv"
)

// A home is where a story runs. Its first error stays, and after that nothing runs.
type home struct {
	*options
	ctx     context.Context
	dir     string
	cubes   []string
	timings []timing
	err     error

	store, workDir string // On the cluster.
}

type timing struct {
	label string
	cost.Cost
}

func (o *options) newHome(ctx context.Context, name string) *home {
	h := &home{options: o, ctx: ctx, dir: filepath.Join(o.keep, "homes", name)}
	h.check(os.RemoveAll(h.dir))
	settings := "kylin.storage.hbase.compression-codec=snappy\nkylin-go.cleanup.grace=0s\n"
	if o.cluster {
		if os.Getenv("CLUSTER_HDFS") == "" {
			h.check(errors.New("-cluster needs the variables that `docker/hadoop/cluster env` prints"))
			return h
		}
		h.check(os.Setenv("HADOOP_USER_NAME", testenv.User))
		h.store = testenv.Name("commands")
		h.workDir = vfs.Join("hdfs://"+os.Getenv("CLUSTER_HDFS"), "user", h.store)
		settings += fmt.Sprintf("kylin-go.standalone=true\nkylin.metadata.url=%s@hbase\nkylin.env.hdfs-working-dir=%s\n", h.store, h.workDir)
	}
	h.write("kylin.properties", settings)
	return h
}

// close takes away what the home has on the cluster, and returns its error.
func (h *home) close() error {
	if h.store == "" {
		return h.err
	}
	ctx := context.WithoutCancel(h.ctx)
	tidy := &home{options: h.options, ctx: ctx, dir: h.dir}
	for _, cube := range h.cubes {
		tidy.run("cube", "disable", cube)
		tidy.run("cube", "drop", cube, "--yes")
	}
	tidy.run("cleanup", "--delete")
	c, err := hbaserpc.New(hbaserpc.Options{})
	if err == nil {
		err = errors.Join(c.DropTable(ctx, h.store), c.Close(), testenv.FS().RemoveAll(ctx, h.workDir))
	}
	h.check(cmp.Or(tidy.err, err))
	return h.err
}

func (h *home) check(err error) { h.err = cmp.Or(h.err, err) }

func (h *home) write(name, text string) {
	path := filepath.Join(h.dir, name)
	h.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

func (h *home) apply(cube, yaml string) {
	h.write(cube+".yaml", yaml)
	if h.run("apply", filepath.Join(h.dir, cube+".yaml"), "--no-stats"); h.err == nil {
		h.cubes = append(h.cubes, cube)
	}
}

// rebuild times a change to a cube's definition.
func (h *home) rebuild(cube, how, yaml string) {
	h.write(cube+".yaml", yaml)
	h.once("`apply --rebuild` "+how, "apply", filepath.Join(h.dir, cube+".yaml"), "--rebuild")
}

// program runs any program, and gives its output.
func (h *home) program(name string, args ...string) (out string) {
	if h.err == nil {
		out, _, h.err = cost.Of(exec.CommandContext(h.ctx, name, args...))
	}
	return out
}

// measure runs kylin-go. Its output is dropped, so that no reader shares the cores.
func (h *home) measure(args ...string) (cost.Cost, error) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return cost.Cost{}, err
	}
	defer null.Close()
	cmd := exec.CommandContext(h.ctx, h.binary, append([]string{"--home", h.dir}, args...)...)
	cmd.Stdout = null
	_, c, err := cost.Of(cmd)
	return c, err
}

func (h *home) run(args ...string) (c cost.Cost) {
	if h.err == nil {
		c, h.err = h.measure(args...)
	}
	return c
}

// once times a command that changes the home.
func (h *home) once(label string, args ...string) {
	h.timings = append(h.timings, timing{label, h.run(args...)})
}

// best times a command that can be repeated.
func (h *home) best(label string, args ...string) {
	const patience = 3 // seconds
	t := timing{label: label}
	for i, spent := 0, 0.0; i < h.runs && spent < patience; i++ {
		c := h.run(args...)
		t.Keep(c)
		spent += c.Seconds
	}
	h.timings = append(h.timings, t)
}
