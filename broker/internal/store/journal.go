package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/relay/relay/broker/internal/archive"
	"github.com/relay/relay/broker/internal/record"
)

const (
	streamName = "JOURNAL"
	subject    = "journal"
	// recordBytes splits a batch into records. Each starts with a byte of flags.
	recordBytes = 512 << 10
	flagFirst   = 1
	flagLast    = 2
	// patience is how long JetStream may take when it has reported no trouble.
	patience = 30 * time.Second
)

// journal is the JetStream stream to which every batch of events goes first.
type journal struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	// ctx ends when JetStream reports a failure, after which it answers nothing.
	ctx context.Context
	// end has the last sequence that was synced.
	end   mark
	block block
	// used is set if a record has been appended since the journal was last empty.
	used bool
	// buffer is where each batch is encoded.
	buffer bytes.Buffer
}

func (j *journal) context() (context.Context, context.CancelFunc) {
	return context.WithTimeout(j.ctx, patience)
}

// explain prefers what JetStream reported to the bare end of a context.
func (j *journal) explain(err error) error {
	if err != nil && j.ctx.Err() != nil {
		return context.Cause(j.ctx)
	}
	return err
}

// create starts an empty stream whose first record has the sequence first.
func (j *journal) create(first uint64) error {
	ctx, cancel := j.context()
	defer cancel()
	if j.stream != nil {
		if err := j.js.DeleteStream(ctx, streamName); err != nil {
			return j.explain(err)
		}
	}
	var err error
	j.stream, err = j.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subject}, Storage: jetstream.FileStorage, FirstSeq: first,
		// This is never reached. With it JetStream's files have 4 MiB and not 8, and it keeps the latest in memory.
		MaxMsgsPerSubject: math.MaxInt64,
	})
	return cmp.Or(j.explain(err), j.end.set(first-1), j.block.find())
}

// append writes one batch, and returns the sequence of its last record and its
// size. JetStream syncs each record before it answers.
func (j *journal) append(events []record.Event) (last uint64, size int, err error) {
	if j.buffer.Cap() > 2*recordBytes {
		j.buffer = bytes.Buffer{} // So large a batch is rare.
	}
	j.buffer.Reset()
	j.buffer.WriteByte(0)
	if err := cbor.MarshalToBuffer(events, &j.buffer); err != nil {
		return 0, 0, err
	}
	size = j.buffer.Len() - 1
	ctx, cancel := j.context()
	defer cancel()
	j.used = true
	for at := 0; at < size; at += recordBytes {
		var flags byte
		if at == 0 {
			flags |= flagFirst
		}
		if at+recordBytes >= size {
			flags |= flagLast
		}
		// The flags take the place of the byte before, which has been published already.
		data := j.buffer.Bytes()[at : 1+min(size, at+recordBytes)]
		data[0] = flags
		ack, err := j.js.Publish(ctx, subject, data)
		if err != nil {
			return 0, 0, j.explain(err)
		}
		last = ack.Sequence
	}
	return last, size, j.end.set(last)
}

// replay visits the whole batches after the sequence position, and returns the
// last sequence. It reads on past damage, which it describes. A batch that was
// cut short is no damage: nobody was told that it had been stored.
func (j *journal) replay(position uint64, visit func(events []record.Event, last uint64, size int)) (last uint64, damage []string, err error) {
	ctx, cancel := j.context()
	defer cancel()
	if j.stream, err = j.js.Stream(ctx, streamName); errors.Is(err, jetstream.ErrStreamNotFound) {
		return position, []string{"the journal is missing or unreadable"}, nil
	} else if err != nil {
		return 0, nil, j.explain(err)
	}
	last = j.stream.CachedInfo().State.LastSeq
	if last < position {
		return position, []string{fmt.Sprintf("the journal ends at record %d, before the checkpoint at %d", last, position)}, nil
	}
	var batch []byte
	first := min(max(position+1, j.stream.CachedInfo().State.FirstSeq), last+1)
	lost := first - (position + 1)
	for seq := first; seq <= last; seq++ {
		msg, err := j.stream.GetMsg(ctx, seq)
		if _, refused := errors.AsType[*jetstream.APIError](err); refused || errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && len(msg.Data) == 0 {
			lost, batch = lost+1, nil
			continue
		} else if err != nil {
			return 0, nil, j.explain(err)
		}
		if msg.Data[0]&flagFirst != 0 {
			batch = []byte{}
		} else if batch == nil {
			continue
		}
		if batch = append(batch, msg.Data[1:]...); msg.Data[0]&flagLast == 0 {
			continue
		}
		if events, err := archive.DecodeBatch(batch); err != nil {
			lost++
		} else {
			visit(events, seq, len(batch))
		}
		batch = nil
	}
	if marked := j.end.get(); marked > last {
		damage = append(damage, fmt.Sprintf("the last %d records of the journal are missing or broken", marked-last))
	}
	if lost > 0 {
		damage = append(damage, fmt.Sprintf("%d records of the journal are unreadable", lost))
	}
	return last, damage, nil
}

// trim drops the records before the sequence keep. Their bytes may stay in a
// file that also has later records. With 0 it drops every record, and every file that had one.
func (j *journal) trim(keep uint64) error {
	ctx, cancel := j.context()
	defer cancel()
	if err := j.stream.Purge(ctx, jetstream.WithPurgeSequence(keep)); err != nil {
		return j.explain(err)
	}
	return j.block.find()
}

// empty drops every record, and returns once no file has one.
func (j *journal) empty() error {
	if err := j.trim(0); err != nil {
		return err
	}
	j.used = false
	// JetStream removes the old files in the background, which a stop would not wait for.
	return os.RemoveAll(j.block.folder.Path() + "/" + purgedFolder)
}

// endsEmptyAt reports whether the journal that replay found has no record, and goes on from position.
func (j *journal) endsEmptyAt(position uint64) bool {
	return j.stream != nil && j.stream.CachedInfo().State.Msgs == 0 && j.stream.CachedInfo().State.LastSeq == position
}

func (j *journal) close() error {
	j.block.close()
	return j.end.close()
}
