package hfile

import "kylin-go/internal/hadoop/hadoopcodec"

const (
	// trialEvery is how often a block is compressed in both ways, to see whether hints suit the cells.
	trialEvery = 64
	// hintedPercent is the most that hints may make of the size that a full search gives.
	hintedPercent = 105
	// With more bytes than this for each hint, a trial is not worth its time.
	maxBytesPerHint = 64
)

// A compressor compresses blocks of like cells. Under Snappy it searches only
// where it has hints, for as long as that costs little space.
type compressor struct {
	codec hadoopcodec.Codec
	hints []uint16 // Offsets in the block so far.

	blocks                int // That had enough hints.
	excess                int // Of the latest trials over hintedPercent. Older ones count less.
	hinted                *hadoopcodec.HintedSnappy
	packed, packedByHints []byte
}

// compress uses up the hints. Its result is valid until the next call.
func (c *compressor) compress(raw []byte) ([]byte, error) {
	hints := c.hints
	c.hints = c.hints[:0]
	if c.codec == hadoopcodec.None {
		return raw, nil
	}
	if c.codec != hadoopcodec.Snappy || len(raw) > min(hadoopcodec.MaxHinted, maxBytesPerHint*len(hints)) {
		return c.searchAll(raw)
	}
	isTrial := c.blocks%trialEvery == 0
	c.blocks++
	switch {
	case isTrial:
		full, err := c.searchAll(raw)
		c.excess = c.excess/2 + 100*len(c.searchHints(raw, hints)) - hintedPercent*len(full)
		return full, err
	case c.excess <= 0:
		return c.searchHints(raw, hints), nil
	}
	return c.searchAll(raw)
}

func (c *compressor) searchAll(raw []byte) (_ []byte, err error) {
	c.packed, err = c.codec.Compress(c.packed[:0], raw)
	return c.packed, err
}

func (c *compressor) searchHints(raw []byte, hints []uint16) []byte {
	if c.hinted == nil {
		c.hinted = new(hadoopcodec.HintedSnappy)
	}
	c.packedByHints = c.hinted.Compress(c.packedByHints[:0], raw, hints)
	return c.packedByHints
}
