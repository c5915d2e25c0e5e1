package send

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// KeyLife is how long a retry gets the first receipt.
const KeyLife = 10 * time.Minute

// keys holds each sender's retry keys.
type keys struct {
	step  *step.Runner
	rings map[record.SessionID]*keyring
}

type keyring struct {
	byText  index.Lists[string, *record.Key]
	byPlace map[uint64]*record.Key
	newest  *record.Key
}

func newKeys(s *step.Runner) *keys {
	ks := &keys{step: s, rings: map[record.SessionID]*keyring{}}
	s.Applied.On(func(e record.Event) {
		if e.Key != nil {
			ks.put(e.Key)
		} else if dropped := cmp.Or(e.DropKeys, e.Forget); dropped != 0 {
			delete(ks.rings, dropped)
		}
	})
	return ks
}

func (ks *keys) put(k *record.Key) {
	r := ks.rings[k.From]
	if r == nil {
		r = &keyring{byText: index.Lists[string, *record.Key]{}, byPlace: map[uint64]*record.Key{}, newest: k}
		ks.rings[k.From] = r
	}
	place := k.Serial % record.KeysPerSender
	if old := r.byPlace[place]; old != nil {
		r.byText.Remove(old.Key, old)
	}
	r.byPlace[place] = k
	r.byText.Add(k.Key, k)
	if k.Serial >= r.newest.Serial {
		r.newest = k
	}
}

func (ks *keys) fresh(k *record.Key) bool { return ks.step.Since(k.At) < KeyLife }

// used returns the fresh uses of a key by a sender, which may be nil.
func (ks *keys) used(from *directory.Session, key string) []*record.Key {
	if from == nil || ks.rings[from.ID] == nil {
		return nil
	}
	return index.Filter(ks.rings[from.ID].byText[key], ks.fresh)
}

func (ks *keys) remember(p *Send, k record.Key) {
	if p.Request.Key == "" {
		return
	}
	if p.To != nil {
		k.To = p.To.ID
	}
	k.From, k.Key, k.Address = p.Session.ID, p.Request.Key, p.spelling()
	k.Checksum, k.At = p.checksum(), ks.step.Nanos()
	if r := ks.rings[k.From]; r != nil {
		k.Serial = r.newest.Serial + 1
	}
	ks.step.Emit(record.Event{Key: &k})
}

func (ks *keys) sweep() {
	for _, id := range slices.Sorted(maps.Keys(ks.rings)) {
		if !ks.fresh(ks.rings[id].newest) {
			ks.step.Emit(record.Event{DropKeys: id})
		}
	}
}

// spelling returns the recipient as the sender gave it, and where.
func (p *Send) spelling() string {
	if p.Request.ReplyTo != 0 {
		return "^" + p.Request.ReplyTo.String()
	}
	return strconv.FormatUint(p.Place.Group(), 36) + " " + identity.Fold(p.Request.To)
}

func (p *Send) checksum() uint32 {
	sum := crc32.ChecksumIEEE([]byte(p.Request.Text))
	if p.Request.Ask {
		return ^sum
	}
	return sum
}

// answerRetry answers p if its key has been used on its pair. The same spelling in one
// repository counts as the same pair, since an address can change its meaning between tries.
func (s *Sender) answerRetry(p *Send) bool {
	k := index.First(s.keys.used(p.Session, p.Request.Key), func(k *record.Key) bool {
		return k.Address == p.spelling() || p.To != nil && k.To == p.To.ID
	})
	if k == nil {
		return false
	}
	switch m := s.mail.Get(k.Message); {
	case k.Checksum != p.checksum():
		s.finish(p, protocol.Receipt{}, protocol.Errorf(protocol.Usage, "the key %q was used for %s, which is another message", k.Key, k.Message).
			About(k.Message).Hintf("use a new key for a new message"))
	case m != nil:
		s.acknowledge(p, m, *k)
	default: // The history is set so short that the message has left it.
		gone := record.Message{{Part: &record.Part{ID: k.Message, From: p.Session.Party(), FromKind: p.Session.Kind, To: record.Party{ID: k.To}, SentAt: k.At}}}
		s.finish(p, protocol.Receipt{Message: s.views.Header(p.Place, gone, gone), Note: "it has left the history"}, nil)
	}
	return true
}
