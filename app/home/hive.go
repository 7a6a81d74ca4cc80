package home

import (
	"context"
	"os"
	"path/filepath"

	"kylin-go/app/home/settings"
	"kylin-go/hive"
	"kylin-go/hive/hs2"
)

// Catalog gives the source tables: HiveServer2's, or the home's warehouse.
func (h *Home) Catalog(context.Context) (hive.Catalog, error) {
	if h.cachingWarehouse != nil {
		return h.cachingWarehouse, nil
	}
	return h.catalog.get(func() (hive.Catalog, error) {
		if !settings.HiveURL.IsSet(h.Settings) {
			return h.newWarehouse(), nil
		}
		catalog, err := hs2.Open(settings.HiveURL.Get(h.Settings), hs2.Options{
			Hadoop:       h.Hadoop,
			User:         settings.HiveUser.Get(h.Settings),
			Password:     os.Getenv("KYLIN_GO_HIVE_PASSWORD"),
			QueryTimeout: settings.HiveQueryTimeout.Get(h.Settings),
		})
		if err != nil {
			return nil, err
		}
		h.onClose(catalog.Close)
		return catalog, nil
	})
}

func (h *Home) newWarehouse() *hive.Warehouse {
	w := hive.NewWarehouse(filepath.Join(h.Dir, "warehouse"))
	w.DecimalMark = settings.DecimalMark.Get(h.Settings)
	w.DateOrder = settings.DateOrder.Get(h.Settings)
	w.Encoding = settings.Encoding.Get(h.Settings)
	w.TextColumns = settings.TextColumns.Get(h.Settings)
	w.NumberColumns = settings.NumberColumns.Get(h.Settings)
	return w
}

// WithPartitionCache returns the home for reading many ranges of the source in turn.
// Its warehouse lists each table's partitions only once, and so misses any that come later.
func (h *Home) WithPartitionCache() *Home {
	if settings.HiveURL.IsSet(h.Settings) {
		return h
	}
	caching := *h
	caching.cachingWarehouse = h.newWarehouse()
	caching.cachingWarehouse.RememberPartitions()
	return &caching
}
