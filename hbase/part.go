package hbase

import (
	"errors"
	"fmt"
	"runtime"

	"kylin-go/cubing"
	"kylin-go/hfile"
	"kylin-go/metadata"
)

// A part encodes rows into blocks, and hands those to its sink when closed.
type part struct {
	finishedPart
	sink      *Sink
	encoders  []*hfile.Encoder // by family
	keyLength int
}

func (s *Sink) newPart() (*part, error) {
	p := &part{sink: s}
	for i, family := range s.table.Families {
		encoder, err := hfile.NewEncoder(family.fileOptions(), func(b hfile.Block) error {
			kept, err := s.spoolBlock(b, p.keyLength)
			p.blocks[i] = append(p.blocks[i], kept)
			if len(p.blocks[i])%16 == 1 {
				runtime.Gosched() // Or a stream that is back from the disk would wait for a core, while its queue grows.
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		p.encoders = append(p.encoders, encoder)
	}
	return p, nil
}

func (p *part) Write(rows *cubing.Rows) error {
	cells := rows.Cells
	p.keyLength = rows.KeyLen
	for i, qualifiers := range p.sink.qualifiers {
		if err := addRows(p.encoders[i], rows, qualifiers, cells); err != nil {
			return fmt.Errorf("cuboid %d, shard %d: %w", p.Cuboid, p.Shard, err)
		}
		cells = cells[len(qualifiers):]
	}
	if p.sink.cuboids != nil {
		return p.sink.cuboids.write(rows)
	}
	return nil
}

func addRows(e *hfile.Encoder, rows *cubing.Rows, qualifiers [][]byte, cells []cubing.Cell) error {
	if len(qualifiers) == 1 {
		return e.AddRows(hfile.Rows{Keys: rows.Keys, Width: rows.KeyLen, Qualifier: qualifiers[0],
			Values: cells[0].Data, Start: cells[0].Start[:rows.Len], End: cells[0].End[:rows.Len], LongNumbers: cells[0].LongNumbers})
	}
	for row := range rows.Len {
		for i, qualifier := range qualifiers {
			if err := e.Add(rows.Key(row), qualifier, cells[i].Value(row)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *part) Close() (err error) {
	for _, e := range p.encoders {
		err = errors.Join(err, e.Flush())
	}
	if err != nil {
		return err
	}
	s := p.sink
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, blocks := range p.blocks {
		for _, b := range blocks {
			s.stored[metadata.CuboidID(p.Cuboid)] += int64(b.blob.Size)
		}
	}
	s.open--
	s.pending = append(s.pending, p.finishedPart)
	s.idle = append(s.idle, p)
	return nil
}
