package hfile

import "kylin-go/internal/hadoop/hadoopcodec"

const (
	// trialEvery is how often a block is compressed in both ways, to see whether hints suit the cells.
	trialEvery = 32
	// hintedPercent is the most that hints may make of the size that a full search gives.
	hintedPercent = 105
	// With more bytes than this for each hint, a trial is not worth its time.
	maxBytesPerHint = 64
)

// A compressor compresses the blocks of one run of cells. Under Snappy it searches only
// where it has hints, for as long as that costs little space.
type compressor struct {
	codec hadoopcodec.Codec
	hints []uint16 // Offsets in the block so far.

	blocks        int // Of the run, that had enough hints.
	hintsSuit     bool
	hinted        *hadoopcodec.HintedSnappy
	packed, trial []byte
}

// compress uses up the hints. Its result is valid until the next call.
func (c *compressor) compress(raw []byte) (_ []byte, err error) {
	hints := c.hints
	c.hints = c.hints[:0]
	if c.codec == hadoopcodec.None {
		return raw, nil
	}
	hasHints := c.codec == hadoopcodec.Snappy && len(raw) <= min(hadoopcodec.MaxHinted, maxBytesPerHint*len(hints))
	isTrial := hasHints && c.blocks%trialEvery == 0
	if hasHints {
		c.blocks++
	}
	if isTrial || hasHints && c.hintsSuit {
		if c.hinted == nil {
			c.hinted = new(hadoopcodec.HintedSnappy)
		}
		if c.trial = c.hinted.Compress(c.trial[:0], raw, hints); !isTrial {
			return c.trial, nil
		}
	}
	c.packed, err = c.codec.Compress(c.packed[:0], raw)
	if isTrial {
		c.hintsSuit = 100*len(c.trial) <= hintedPercent*len(c.packed)
	}
	return c.packed, err
}
