package broker

import (
	"errors"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

var operations = map[string]handler{}

func init() {
	t := operations
	route(t, protocol.OpInfo, request.describe)
	route(t, protocol.OpJoin, atOnce((*state.State).Join))
	route(t, protocol.OpSessions, request.sessions)
	route(t, protocol.OpStatus, request.status)
	route(t, protocol.OpSend, request.send)
	route(t, protocol.OpAwait, inTime((*state.State).Await))
	route(t, protocol.OpRecv, request.recv)
	route(t, protocol.OpRenew, atOnce((*state.State).Renew))
	route(t, protocol.OpAck, atOnce((*state.State).Ack))
	route(t, protocol.OpRelease, atOnce((*state.State).Release))
	route(t, protocol.OpAbandon, atOnce((*state.State).Abandon))
	route(t, protocol.OpCancel, atOnce((*state.State).Cancel))
	route(t, protocol.OpShow, atOnce((*state.State).Show))
	route(t, protocol.OpQueues, request.queues)
	route(t, protocol.OpLog, request.log)
	route(t, protocol.OpTrace, request.trace)
	route(t, protocol.OpWatch, inTime((*state.State).Watch))
	route(t, protocol.OpAgent, request.agent)
	route(t, protocol.OpRing, inTime((*state.State).RingByHand))
	route(t, protocol.OpResume, atOnce((*state.State).Resume))
	route(t, protocol.OpPolicy, atOnce((*state.State).Policy))
	route(t, protocol.OpApprove, inTime((*state.State).Approve))
	route(t, protocol.OpDeny, atOnce((*state.State).Deny))
	route(t, protocol.OpForget, atOnce((*state.State).Forget))
	route(t, protocol.OpTaskAdd, request.addTask)
	route(t, protocol.OpTaskList, atOnce((*state.State).Tasks))
	route(t, protocol.OpTaskShow, atOnce((*state.State).ShowTask))
	route(t, protocol.OpTaskClaim, inTime((*state.State).ClaimTask))
	route(t, protocol.OpTaskDone, request.finishTask)
	route(t, protocol.OpTaskRelease, atOnce((*state.State).ReleaseTask))
	route(t, protocol.OpTaskRemove, atOnce((*state.State).RemoveTask))
	route(t, protocol.OpWait, inTime((*state.State).Wait))
	route(t, protocol.OpSpawn, request.spawn)
	route(t, protocol.OpDismiss, request.dismiss)
	route(t, protocol.OpSocket, request.socket)
	route(t, protocol.OpBell, request.bell)
	route(t, protocol.OpLink, request.setLink)
	route(t, protocol.OpMachines, request.machines)
	route(t, protocol.OpProbe, request.probe)
	route(t, protocol.OpStop, request.shutDown)
}

// inTime serves an operation that the state may answer later.
func inTime[Req, Res any](method func(*state.State, *state.Call, Req, func(Res, error))) func(request, Req) (Res, error) {
	return func(r request, req Req) (Res, error) {
		return decide(r.engine, r.call, func(s *state.State, done func(Res, error)) { method(s, r.call, req, done) })
	}
}

// atOnce serves an operation that the state answers in one step.
func atOnce[Req, Res any](method func(*state.State, *state.Call, Req) (Res, error)) func(request, Req) (Res, error) {
	return inTime(func(s *state.State, c *state.Call, req Req, done func(Res, error)) { done(method(s, c, req)) })
}

func (r request) send(req protocol.SendRequest) (receipt protocol.Receipt, err error) {
	if req.Text, err = protocol.CleanText(req.Text, r.Settings.MaxMessageBytes); err != nil {
		return receipt, err
	}
	return inTime((*state.State).Send)(r, req)
}

func (r request) status(req protocol.StatusRequest) (protocol.Session, error) {
	text, err := protocol.OptionalText(req.Text, protocol.MaxStatusBytes)
	if errors.Is(err, protocol.TooLarge) {
		err = protocol.AsError(err).Hintf("a status is one short line")
	}
	if err != nil {
		return protocol.Session{}, err
	}
	return atOnce((*state.State).Status)(r, protocol.StatusRequest{Text: strings.TrimSpace(text)})
}

// survey gives c a fresh look at the worktrees of the groups that pick returns.
func (e *engine) survey(c *state.Call, pick func(*state.State) []*state.Need) error {
	needs, err := query(e.loop, pick)
	c.Surveys = c.Surveys[:0]
	for _, need := range needs {
		c.Surveys = append(c.Surveys, state.Survey{Survey: e.atlas.Survey(need.Survey...), Thorough: true})
	}
	return err
}

// surveyAll looks for every session's worktree, for a list that is up to date.
func (r request) surveyAll() error { return r.survey(r.call, (*state.State).Groups) }

func (r request) sessions(req protocol.SessionsRequest) (protocol.SessionList, error) {
	if req.After == 0 && !req.Peers {
		if err := r.surveyAll(); err != nil {
			return protocol.SessionList{}, err
		}
	}
	return atOnce((*state.State).Sessions)(r, req)
}

func (r request) queues(req protocol.QueuesRequest) (protocol.MessageList, error) {
	if req.After == 0 {
		if err := r.surveyAll(); err != nil {
			return protocol.MessageList{}, err
		}
	}
	return atOnce((*state.State).Queues)(r, req)
}

// owner refuses an agent. While the store is down nobody is known to be one,
// and the marker in its environment has to do.
func (r request) owner(command string) error {
	if r.failed.Err() != nil && r.call.Marker == "" && r.box == nil {
		return nil
	}
	_, err := decide(r.engine, r.call, func(s *state.State, done func(protocol.None, error)) {
		done(protocol.None{}, s.Owner(r.call, command, false))
	})
	return err
}

func (r request) describe(protocol.None) (protocol.Info, error) {
	info := r.info
	if r.box != nil {
		return protocol.Info{Version: info.Version, StartedAt: info.StartedAt, MaxMessageBytes: info.MaxMessageBytes, Boxed: true}, nil
	}
	if r.owner("info") == nil {
		info.Settings = r.Settings.List()
	}
	return info, nil
}

func (r request) probe(req protocol.None) (protocol.Probe, error) {
	probe, err := atOnce((*state.State).Probe)(r, req)
	if err != nil || r.box != nil {
		return protocol.Probe{}, err
	}
	if err := r.readError(r.store.Verify()); err != nil {
		return probe, err
	}
	dir := r.files.Dir()
	if err := dir.CheckRoom(); err != nil {
		return probe, r.unwritable(err)
	}
	if _, err := config.Load(r.home.Config(), nil); err != nil {
		probe.BadSettings = err.Error()
	}
	if failure := r.notifyFailure.Load(); failure != nil {
		probe.BadNotify = *failure
	}
	probe.MisplacedGates, probe.BadSockets = r.misplacedGates(), r.openBoxes()
	if probe.Link, err = r.link.Status(); err != nil {
		return probe, err
	}
	probe.StoreBytes, probe.HistoryBytes = dir.Size(), r.store.HistoryBytes()
	for _, path := range dir.Damaged() {
		probe.Damaged = append(probe.Damaged, r.files.Explain(path))
	}
	if replaced := r.replaced.Load(); replaced != nil {
		probe.Replaced = *replaced
	}
	return probe, nil
}

// shutDown answers first. A client that misses the answer sees the connection close.
func (r request) shutDown(req protocol.StopRequest) (protocol.Info, error) {
	command, cause := "stop", errStop
	if req.HandOver {
		cause = nil
	}
	if req.Restart {
		command, cause = "restart", errRestart
	}
	if err := r.owner(command); err != nil {
		return protocol.Info{}, err
	}
	if _, err := config.Load(r.home.Config(), nil); req.Restart && err != nil {
		return protocol.Info{}, protocol.AsError(err).Hintf("the broker goes on as it was; mend the file and restart again")
	}
	time.AfterFunc(time.Millisecond, func() { r.stop(cause) })
	return r.info, nil
}
