// Package home reads the settings, and opens the services that they name: the metadata store,
// the source tables, the working directory and the cube storage. Each is either a folder
// of the home or a real service, and callers cannot tell which.
package home

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	machine "github.com/pbnjay/memory"

	"kylin-go/app/home/settings"
	"kylin-go/hbase"
	"kylin-go/hive"
	"kylin-go/internal/base/dirlock"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/memory"
	"kylin-go/internal/hadoop"
	"kylin-go/internal/hadoop/kerberos"
	"kylin-go/internal/hadoop/vfs"
	"kylin-go/metadata"
)

// A Home connects to each service when it is first asked for. It is safe for concurrent use.
type Home struct {
	Dir      string // absolute
	Settings *settings.Settings
	Hadoop   *hadoop.Env
	FS       vfs.FS // Hadoop's

	url     metadataURL
	workDir string
	memory  *memory.Budget
	process *memory.Budget // of which memory is all, or a part
	shared  bool           // other jobs or queries in this process use the same services
	*services

	// Unless nil, these stand for the store and the catalogue of services.
	cachingStore     metadata.Store
	cachingWarehouse *hive.Warehouse
}

// services holds what has been opened, and how to close it.
type services struct {
	tempDir  lazy[string]
	store    lazy[metadata.Store]
	catalog  lazy[hive.Catalog]
	storage  lazy[hbase.Storage]
	presence *dirlock.Lock // shared, on the metadata folder; see Alone

	mu      sync.Mutex
	closers []func() error
}

// Open reads the settings of the home in dir. The key=value pairs of forced override them.
func Open(dir string, forced []string) (*Home, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fault.Usage("the home %s is not a folder; check --home and KYLIN_GO_HOME", dir)
	}
	s, err := settings.Load(dir, forced)
	if err != nil {
		return nil, err
	}
	h := &Home{Dir: dir, Settings: s, services: new(services)}
	if h.memory, err = newBudget(s); err != nil {
		return nil, err
	}
	h.process = h.memory
	login := kerberos.Options{Keytab: h.local(settings.Keytab.Get(s)), Principal: settings.Principal.Get(s)}
	h.Hadoop = hadoop.New(hadoop.Options{Kerberos: login, Timeout: settings.Timeout.Get(s)})
	h.FS = h.Hadoop.FS
	h.onClose(h.Hadoop.HDFS.Close)
	if h.url, err = h.parseMetadataURL(); err != nil {
		return nil, err
	}
	if err := h.addNameServices(); err != nil {
		return nil, err
	}
	if h.workDir, err = h.findWorkDir(); err != nil {
		return nil, err
	}
	return h, nil
}

// Close ends the connections that were made.
func (h *Home) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var errs []error
	for _, f := range slices.Backward(h.closers) {
		errs = append(errs, f())
	}
	h.closers = nil
	return errors.Join(errs...)
}

func (h *Home) onClose(f func() error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closers = append(h.closers, f)
}

// local resolves a setting's relative path against the home.
func (h *Home) local(location string) string {
	if location == "" || !vfs.IsLocal(location) {
		return location
	}
	if path := vfs.Path(location); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(h.Dir, vfs.Path(location))
}

// lazy keeps the first value that opens. Unlike sync.OnceValues it tries again after
// an error, so that a server outlives an outage.
type lazy[T any] struct {
	mu    sync.Mutex
	value T
	ok    bool
}

func (l *lazy[T]) get(open func() (T, error)) (_ T, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ok {
		l.value, err = open()
		l.ok = err == nil
	}
	return l.value, err
}

const leastMemory = 64 << 20

// Memory returns the budget that work in this home draws on: the process's, or the one given to WithMemory.
func (h *Home) Memory() *memory.Budget { return h.memory }

// WithMemory returns the home for one of several jobs or queries that run at once. It shares h's
// connections, draws on the given budget, and is never Alone.
func (h *Home) WithMemory(budget *memory.Budget) *Home {
	part := *h
	part.memory = budget
	part.shared = true
	return &part
}

func newBudget(s *settings.Settings) (*memory.Budget, error) {
	if !settings.Memory.IsSet(s) {
		return memory.ForProcess(defaultMemory()), nil
	}
	limit := settings.Memory.Get(s)
	if limit < leastMemory {
		return nil, fault.Usage("%s is too small; give it at least 64MB", settings.Memory.Name)
	}
	return memory.ForProcess(limit), nil
}

var defaultMemory = sync.OnceValue(func() int64 {
	allowed := machine.TotalMemory()
	if container, err := memlimit.FromCgroup(); err == nil {
		allowed = min(allowed, container)
	}
	return max(int64(allowed/10*6), leastMemory)
})

// Workers returns how many cores to keep busy.
func (h *Home) Workers() int {
	return h.memory.Workers(cmp.Or(settings.Workers.Get(h.Settings), runtime.GOMAXPROCS(0)))
}
