package broker

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

// A box's limits. It earns boxTokens a second, and can save as many. A read from
// its socket, of up to 16 KiB, costs one, and a request or a connection boxCost.
const (
	boxConnections, boxRequests = 64, 256
	boxTokens, boxCost          = 1000, 4
)

// A box is a socket on which every caller is one agent session.
type box struct {
	session record.SessionID
	door    *door
	// ctx ends when the socket is revoked.
	ctx    context.Context
	revoke context.CancelFunc
	budget *rate.Limiter
	open   atomic.Int32
}

// throttled is a box's connection. A box that is over its budget is read more slowly, so nothing is refused or lost.
type throttled struct {
	net.Conn
	box *box
}

func (t throttled) Read(p []byte) (int, error) {
	if err := t.box.budget.Wait(t.box.ctx); err != nil {
		return 0, err
	}
	return t.Conn.Read(p)
}

// addBox serves a door that is open.
func (e *engine) addBox(id record.SessionID, d *door) {
	b := &box{session: id, door: d, budget: rate.NewLimiter(boxTokens, boxTokens)}
	b.ctx, b.revoke = context.WithCancel(e.running)
	e.dropBox(id)
	e.boxes[id] = b
	go func() {
		for b.budget.WaitN(b.ctx, boxCost) == nil {
			select {
			case conn := <-d.arrivals:
				e.meetBoxed(b, conn)
			case <-b.ctx.Done():
			}
		}
	}()
}

// meetBoxed asks nothing of the peer: its uid and pid may be another system's.
func (e *engine) meetBoxed(b *box, conn net.Conn) {
	key := -int(b.session)
	if !e.crowd.enter(key, boxConnections) {
		turnAway(conn, "Maximum Connections Exceeded")
		return
	}
	p := &peer{engine: e, pid: key, box: b, conn: state.Conn{Box: b.session}, open: &b.open, most: boxRequests}
	p.unhook = context.AfterFunc(b.ctx, func() {
		if e.running.Err() == nil { // An engine that is closing sends its last answers first.
			_ = conn.Close()
		}
	})
	e.bus.Serve(throttled{conn, b}, p)
}

func (e *engine) dropBox(id record.SessionID) {
	if b := e.boxes[id]; b != nil {
		b.door.close()
		b.revoke()
		delete(e.boxes, id)
	}
}

// openBoxes listens again on each socket that is missing: at the start, and after a cleaner has removed one.
func (e *engine) openBoxes() (trouble []string) {
	e.changing.Lock()
	defer e.changing.Unlock()
	rows, _ := query(e.loop, (*state.State).Boxes)
	for _, row := range rows {
		err := checkPrivate(filepath.Dir(row.Socket))
		if b := e.boxes[row.ID]; err != nil {
			e.dropBox(row.ID)
		} else if b != nil && b.door.missing() {
			err = b.door.listen()
		} else if b == nil {
			var d *door
			if d, err = openDoor(row.Socket, 0o666); err == nil {
				e.addBox(row.ID, d)
			}
		}
		if err != nil {
			trouble = append(trouble, "the socket of "+row.Name+": "+err.Error())
		}
	}
	e.hasBoxes.Store(len(rows) > 0)
	return trouble
}

func (e *engine) keepBoxes() {
	for tick := time.Tick(2 * time.Second); ; {
		select {
		case <-e.running.Done():
			return
		case <-tick:
			if e.hasBoxes.Load() {
				e.openBoxes() // doctor tells of any that cannot be opened.
			}
		}
	}
}

func (r request) socket(req protocol.SocketRequest) (none protocol.Session, err error) {
	old, err := atOnce((*state.State).CheckBox)(r, req)
	if err != nil {
		return none, err
	}
	r.changing.Lock()
	defer r.changing.Unlock()
	var d *door
	if req.Path = filepath.Clean(req.Path); !req.Remove && (old == nil || old.Socket != req.Path || r.boxes[old.ID] == nil) {
		if d, err = r.openBoxDoor(req.Path, cmp.Or(old, &record.Session{}).ID); err != nil {
			return none, err
		}
	}
	row, err := atOnce((*state.State).SetBox)(r, req)
	switch {
	case err != nil && d != nil:
		d.close()
		fallthrough
	case err != nil:
		return none, err
	case req.Remove:
		markRevoked(old.Socket)
		r.dropBox(row.ID)
	case d != nil:
		_ = os.Remove(home.StopMark(req.Path))
		r.addBox(row.ID, d)
		r.hasBoxes.Store(true)
	}
	return atOnce((*state.State).View)(r, row.ID)
}

// openBoxDoor refuses a folder that, once mounted, would give the box more than its socket.
func (e *engine) openBoxDoor(path string, moving record.SessionID) (*door, error) {
	dir := filepath.Dir(path)
	if info, err := os.Stat(path); !filepath.IsAbs(path) || err == nil && info.IsDir() {
		return nil, protocol.Errorf(protocol.Usage, "%s is not the absolute path of a socket", path).Hintf("give --path DIR/relay.sock")
	}
	if err := checkPrivate(dir); err != nil {
		return nil, err
	}
	err := os.MkdirAll(dir, 0o755)
	real, missing := filepath.EvalSymlinks(dir)
	if err = errors.Join(err, missing); err != nil {
		return nil, protocol.Errorf(protocol.Usage, "%v", err)
	}
	within := func(path, dir string) bool { return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/") }
	if within(string(e.home), real) || within(e.Socket, real) || within(real, e.home.Store()) {
		return nil, protocol.Errorf(protocol.Usage, "mounting %s would give the box the broker's own files", dir).Hintf("give each socket a folder of its own")
	}
	rows, err := query(e.loop, (*state.State).Boxes)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if other, _ := filepath.EvalSymlinks(filepath.Dir(row.Socket)); row.ID != moving && other != "" && (within(other, real) || within(real, other)) {
			return nil, protocol.Errorf(protocol.Usage, "%s and the folder of %s overlap, so one box would get both sockets", dir, row.Name).Hintf("give each socket a folder of its own")
		}
	}
	d, err := openDoor(path, 0o666)
	if err != nil {
		return nil, protocol.Errorf(protocol.Usage, "%v", err).Hintf("choose another path")
	}
	return d, nil
}

// checkPrivate refuses a folder, which need not exist yet, that other users can
// enter. A box's socket is open to every uid, so nothing else protects it.
func checkPrivate(dir string) error {
	const groupOrOthersEnter = 0o011
	for at := home.Resolve(dir); ; at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && info.Mode()&groupOrOthersEnter == 0 {
			return nil
		}
		if at == filepath.Dir(at) {
			return protocol.Errorf(protocol.Usage, "other users can enter %s, and could speak as the box", dir).
				Hintf("use a folder under ~/.relay/boxes, or run chmod 700 on one of yours above it")
		}
	}
}

// markRevoked tells the readers that follow a box's socket that it will not come back.
func markRevoked(socket string) {
	// O_EXCL follows no link that the box may have left there.
	if mark, err := os.OpenFile(home.StopMark(socket), os.O_CREATE|os.O_EXCL, 0o644); err == nil {
		_ = mark.Close()
	}
}

// withoutPaths returns an error fit for a box. The words of a failure name the broker's files.
func withoutPaths(e *protocol.Error) *protocol.Error {
	if e.Code.Class() != protocol.ClassFailure {
		return e
	}
	return protocol.Errorf(e.Code, "the broker outside this box is out of order").Hintf("its owner can run: relayctl doctor")
}
