package plan

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"kylin-go/app/design/cubeyaml"
	"kylin-go/app/home"
	"kylin-go/internal/base/hashtable"
	"kylin-go/internal/base/progress"
	"kylin-go/metadata"
	"kylin-go/test/testenv"
)

// A large row group is divided among the cores, as a stripe of ORC is.
func TestThePlanIsTheSameOnAnyNumberOfCores(t *testing.T) {
	type order struct{ Shop, Item, Qty int32 }
	orders := make([]order, 450_000)
	for i := range orders {
		random := hashtable.Mix(uint64(i))
		orders[i] = order{int32(random % 50), int32(random >> 32 % 5000), int32(i % 300)}
	}
	dir := t.TempDir()
	testenv.Check(t, os.MkdirAll(filepath.Join(dir, "warehouse/shop/orders"), 0o755))
	testenv.Check(t, parquet.WriteFile(filepath.Join(dir, "warehouse/shop/orders/1.parquet"), orders))
	h, tracker := must(home.Open(dir, nil)), progress.New(io.Discard, progress.Plain)
	defer h.Close()
	defer tracker.Close()
	const yaml = "cube: sales\nfrom: shop.orders\ndimensions: [shop, item]\nmeasures: [sum(qty)]\n"
	must(cubeyaml.Apply(t.Context(), h, tracker, "sales.yaml", []byte(yaml), cubeyaml.Options{}))
	cube := must(metadata.Load(t.Context(), must(h.Store(t.Context())), "sales", metadata.Options{}))

	planOn := func(cores int) string {
		var p *Plan
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		testenv.Check(t, tracker.Run("Plan", func(step *progress.Step) (err error) {
			p, err = Make(t.Context(), h, cube, h.Settings, Request{Range: metadata.FullRange()}, step)
			return err
		}))
		return string(must(json.MarshalIndent(p, "", " ")))
	}
	if diff := cmp.Diff(planOn(1), planOn(16)); diff != "" {
		t.Errorf("-1 core +16 cores:\n%s", diff)
	}
}
