package state

import (
	"hash/crc32"
	"strconv"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// keyLife is how long a retry gets the first receipt.
const keyLife = 10 * time.Minute

// keyring holds one sender's retry keys.
type keyring struct {
	byText  map[string][]*record.Key
	byPlace map[uint64]*record.Key
	newest  *record.Key
}

func (r *keyring) put(k *record.Key) {
	if r.byText == nil {
		r.byText, r.byPlace = map[string][]*record.Key{}, map[uint64]*record.Key{}
	}
	place := k.Serial % record.KeysPerSender
	if old := r.byPlace[place]; old != nil {
		leave(r.byText, old.Key, old)
	}
	r.byPlace[place] = k
	r.byText[k.Key] = append(r.byText[k.Key], k)
	if r.newest == nil || k.Serial >= r.newest.Serial {
		r.newest = k
	}
}

func (s *State) fresh(k *record.Key) bool { return s.now.UnixNano()-k.At < int64(keyLife) }

func (p *sending) address() string {
	if p.req.ReplyTo != 0 {
		return "^" + p.req.ReplyTo.String()
	}
	return strconv.FormatUint(where(p.call, p.session).Group(), 36) + " " + identity.Fold(p.req.To)
}

func (p *sending) checksum() uint32 {
	sum := crc32.ChecksumIEEE([]byte(p.req.Text))
	if p.req.Ask {
		return ^sum
	}
	return sum
}

func (s *State) rememberKey(p *sending, k record.Key) {
	if p.req.Key == "" {
		return
	}
	k.From, k.To, k.Key, k.Address = p.session.ID, p.to.ID, p.req.Key, p.address()
	k.Checksum, k.At = p.checksum(), s.now.UnixNano()
	if newest := p.session.keys.newest; newest != nil {
		k.Serial = newest.Serial + 1
	}
	s.emit(record.Event{Key: &k})
}

// answerRetry answers p if its key has been used on its pair. The same spelling in one
// repository counts as the same pair, since an address can change its meaning between tries.
func (s *State) answerRetry(p *sending) bool {
	for _, k := range p.session.keys.byText[p.req.Key] {
		if !s.fresh(k) || k.Address != p.address() && (p.to == nil || k.To != p.to.ID) {
			continue
		}
		m, err := s.lookup(p.call, k.Message)
		switch {
		case k.Checksum != p.checksum():
			err = protocol.Errorf(protocol.Usage, "the key %q was used for %s, which is another message", k.Key, k.Message).
				About(k.Message).Hintf("use a new key for a new message")
		case err == nil && m == nil:
			// History is set so short that the message has left it, long since read.
			m = &record.Message{ID: k.Message, From: party(p.session), FromKind: p.session.Kind, To: record.Party{ID: k.To}, SentAt: k.At}
		}
		if err != nil {
			s.finish(p, protocol.Receipt{}, err)
		} else {
			s.acknowledge(p, m, *k)
		}
		return true
	}
	return false
}
