package home

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"kylin-go/app/home/settings"
	"kylin-go/internal/base/dirlock"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/hadoop/hadoopconf"
	"kylin-go/internal/hadoop/vfs"
	"kylin-go/metadata"
	"kylin-go/metadata/dirstore"
	"kylin-go/metadata/hbasestore"
	"kylin-go/metadata/property"
	"kylin-go/metadata/sqlstore"
)

// metadataURL is kylin.metadata.url: name@scheme,key=value,... or, as in Kylin, just a folder.
type metadataURL struct {
	name, scheme string
	params       map[string]string // may hold a password
	folder       string            // for the directory store only
}

func (h *Home) parseMetadataURL() (metadataURL, error) {
	text := property.MetadataURL.Get(h.Settings)
	name, rest, ok := strings.Cut(text, "@")
	if !ok || strings.Contains(name, "/") {
		if !vfs.IsLocal(text) {
			return metadataURL{}, fault.Usage("%s: a metadata folder must be on this machine", property.MetadataURL.Name)
		}
		return metadataURL{name: "kylin_metadata", folder: h.local(cmp.Or(text, "metadata"))}, nil
	}
	scheme, _, _ := strings.Cut(rest, ",")
	u := metadataURL{name: strings.TrimSpace(name), scheme: strings.TrimSpace(scheme), params: hadoopconf.Parameters(rest)}
	if u.scheme == "ifile" {
		u.folder = h.local(u.params["path"])
	}
	if u.name == "" || u.folder == "" && u.scheme != "hbase" && u.scheme != "jdbc" {
		return u, fault.Usage("%s: use NAME@hbase, NAME@jdbc,url=... or a folder", property.MetadataURL.Name)
	}
	return u, nil
}

// Name is the metadata's name, which Kylin puts in its paths and on its tables.
func (h *Home) Name() string { return h.url.name }

// MetadataDir is the folder of the metadata, or "" if that is in HBase or MySQL.
func (h *Home) MetadataDir() string { return h.url.folder }

// BesideKylin reports whether a Kylin server shares the metadata.
func (h *Home) BesideKylin() bool { return h.url.folder == "" && !settings.Standalone.Get(h.Settings) }

// Store returns the metadata store.
func (h *Home) Store(ctx context.Context) (metadata.Store, error) {
	if h.cachingStore != nil {
		return h.cachingStore, nil
	}
	return h.store.get(func() (metadata.Store, error) {
		if h.url.folder == "" {
			store, err := h.connectStore(ctx)
			if err == nil {
				h.onClose(store.Close)
			}
			return store, err
		}
		if held, err := dirlock.Shared(h.url.folder); err == nil {
			h.presence = held
			h.onClose(held.Close)
		} else if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		return dirstore.New(h.url.folder), nil
	})
}

// WithCubeCache returns the home for work that reads and saves one cube many times. See metadata.WithCubeCache.
func (h *Home) WithCubeCache(ctx context.Context) (*Home, error) {
	store, err := h.Store(ctx)
	if err != nil {
		return nil, err
	}
	caching := *h
	caching.cachingStore = metadata.WithCubeCache(store)
	return &caching, nil
}

const jdbcPasswordVariable = "KYLIN_GO_JDBC_PASSWORD"

func (h *Home) connectStore(ctx context.Context) (metadata.Store, error) {
	if h.url.scheme == "hbase" {
		c, err := h.hbaseClient(property.MetadataURL.Get(h.Settings))
		if err != nil {
			return nil, err
		}
		return hbasestore.New(c, h.Name(), h.workDirOn(h.hbaseFS())), nil
	}
	params := h.url.params
	password, given := os.LookupEnv(jdbcPasswordVariable)
	if !given && strings.EqualFold(params["passwordEncrypted"], "true") {
		return nil, fault.Usage("%s has an encrypted password, which only Kylin can read; put the plain one in %s", property.MetadataURL.Name, jdbcPasswordVariable)
	}
	dir, former, err := h.bigCellDirs()
	if err != nil {
		return nil, err
	}
	return sqlstore.Open(ctx, sqlstore.Options{URL: params["url"], User: params["username"], Password: cmp.Or(password, params["password"]),
		Table: h.Name(), WorkDir: dir, FormerWorkDir: former, Hadoop: h.Hadoop})
}

// bigCellDirs returns where Kylin has the large resources of MySQL metadata, and
// the same path on the file system where earlier versions of kylin-go put them.
func (h *Home) bigCellDirs() (dir, former string, err error) {
	hbaseFS := settings.HBaseFS.Get(h.Settings)
	root := settings.BigCellDir.Get(h.Settings)
	if root == "" {
		return h.workDirOn(cmp.Or(settings.JDBCFS.Get(h.Settings), hbaseFS)), h.workDir, nil
	}
	dir = h.workDirOn(hbaseFS)
	root = vfs.Join(root, vfs.Base(h.workDir))
	former, err = h.Hadoop.HDFS.OnDefaultFS(root)
	if hasScheme := vfs.Path(root) != root; hasScheme || vfs.IsLocal(dir) {
		return former, former, err
	}
	// Where there is no default file system, nothing was put on it.
	return vfs.Join(strings.TrimSuffix(dir, vfs.Path(dir)), root), former, nil
}

// Alone reports whether it is certain that no other process has the home open, and if so
// keeps others waiting until release is called. Only an embedded home can know. Call Store first.
func (h *Home) Alone() (release func(), alone bool) {
	if h.presence == nil || h.shared || !h.Embedded() || !h.presence.TryUpgrade() {
		return func() {}, false
	}
	return h.presence.Downgrade, true
}

// MetadataPlace identifies where the store is, so a copy elsewhere has another. It may hold a secret, so only hash it.
func (h *Home) MetadataPlace() string {
	database, _, _ := strings.Cut(h.url.params["url"], "?")
	return strings.Join([]string{h.url.name, h.url.scheme, h.url.folder, database}, " ")
}

// Cube loads a cube, and the settings as its project and its own overrides change them.
func (h *Home) Cube(ctx context.Context, name string) (*metadata.Cube, *settings.Settings, error) {
	store, err := h.Store(ctx)
	if err != nil {
		return nil, nil, err
	}
	cube, err := metadata.Load(ctx, store, name, metadata.Options{Server: h.Settings.Properties(), Forced: h.Settings.Forced()})
	if err != nil {
		return nil, nil, err
	}
	s, err := h.Settings.With(cube.Properties)
	if err != nil {
		return nil, nil, fmt.Errorf("cube %s: %w", cube.Name, err)
	}
	return cube, s, nil
}
