package spawn

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

const (
	// The limits on helpers that agents start. A request counts from the moment that it is made.
	maxChildren, maxHelpers = 3, 10
	// approvalLife is how long a request waits before it counts as denied.
	approvalLife = 10 * time.Minute
	// blankPrompt is the text of a request that has no prompt.
	blankPrompt = "(no prompt)"
)

// A request is a spawn that has passed every rule. Making one changes nothing.
type request struct {
	call.Caller
	position guard.Position
	helper   *record.Helper
	// repeated is set if the request has been made before, and helper is then stored already.
	repeated bool
}

// Needs returns what Spawn lacks.
func (hs *Helpers) Needs(c *call.Call, req protocol.SpawnRequest) call.Needs {
	who, _ := hs.deps.Callers.Inspector(c) // A refusal comes with the decision.
	if wanted := hs.dir.Worktrees().Unsurveyed(&c.Look, who.Place.Group()); wanted != nil || c.Check != nil {
		return call.Needs{Surveys: wanted}
	}
	if r, err := hs.check(c, req); err == nil && !r.repeated {
		return call.Needs{Helper: r.helper}
	}
	return call.Needs{}
}

// Spawn records a helper, and answers once it needs approval, or its start has an outcome. The prompt is clean.
func (hs *Helpers) Spawn(c *call.Call, req protocol.SpawnRequest, done func(protocol.Helper, error)) {
	r, err := hs.check(c, req)
	if err == nil && !r.repeated {
		err = hs.create(r, req)
	}
	switch {
	case err != nil:
		done(protocol.Helper{}, err)
	case r.helper.Stage == protocol.HelperRequested && !req.Wait:
		done(hs.view(r.helper.Session), nil)
	default:
		hs.awaitLaunch(r.Caller, r.helper.Session, req.Timeout, func(err error) { done(hs.view(r.helper.Session), err) })
	}
}

func (hs *Helpers) check(c *call.Call, req protocol.SpawnRequest) (r request, err error) {
	if r.Caller, err = hs.deps.Callers.Actor(c); err != nil {
		return r, err
	}
	parent, guards := r.Session, hs.deps.Guards
	key, err := call.OwnKey(parent, req.Key)
	if err != nil {
		return r, err
	}
	if earlier := hs.all(func(h *record.Helper) bool { return key != "" && h.Key == key }); earlier != nil {
		r.helper, r.repeated = earlier[0], true
		return r, nil
	}
	h := &record.Helper{
		Parent: parent.ID, Stage: protocol.HelperLaunching, Host: req.Host, Origin: r.Place, Fork: req.Fork, Key: key,
		Branch: req.Name, Path: filepath.Join(filepath.Dir(r.Place.Path), req.Name), Blank: req.Prompt == "", ByAgent: !r.Person(),
		Model: req.Model, Task: req.Task, Template: hs.template(r.Caller),
	}
	if err := cmp.Or(checkModel(req.Model), hs.applyProfile(h, req.Profile), hs.checkTask(r.Caller, req.Task)); err != nil {
		return r, err
	}
	if parent.IsAgent() {
		h.Lead = cmp.Or(hs.dir.Get(parent.Payer), parent).ID
	}
	// A shell with an agent's marker has no allowance to charge, so no policy lets it through unseen.
	if h.ByAgent && (hs.deps.Settings.SpawnPolicy == protocol.SpawnAsk || !parent.IsAgent()) {
		h.Stage = protocol.HelperRequested
	}
	r.helper = h
	r.position, err = guards.Position(parent, req.NewChain)
	return r, cmp.Or(err, hs.checkLimits(parent, h), hs.checkName(h), guards.Check(parent, r.position.Depth), hs.deps.Mail.CheckRoom(len(req.Prompt)+len(blankPrompt)))
}

func (hs *Helpers) create(r request, req protocol.SpawnRequest) error {
	h := r.helper
	if r.Call.Check.Refusal != nil {
		return r.Call.Check.Refusal
	}
	x, err := hs.dir.Create(&r.Call.Look, record.Session{
		Name: req.Name, Kind: envelope.Agent, Reserved: true, ReachOf: h.Parent, Payer: h.Lead,
		Agent: record.Agent{Host: h.Host, State: protocol.Offline},
	})
	if err != nil {
		return err
	}
	var hold time.Duration
	if h.Stage == protocol.HelperRequested {
		hold = approvalLife
	}
	h.Session = x.ID
	if !h.Blank || hold > 0 {
		h.Prompt = hs.deps.Mail.NextID()
	}
	hs.deps.Step.Emit(record.Event{Helper: h})
	hs.deps.Guards.Charge(r.Session)
	if h.Prompt != 0 {
		hs.deps.Sender.Ask(r.Caller, r.position, x, cmp.Or(req.Prompt, blankPrompt), hold)
	}
	hs.deps.Plans.Inherit(r.Caller, x)
	if h.Task != 0 {
		hs.deps.Plans.HandOver(r.Caller, h.Task, x)
	}
	if hold == 0 {
		hs.launches = append(hs.launches, hs.withSession(h))
	}
	return nil
}

func (hs *Helpers) checkTask(who call.Caller, id protocol.TaskID) error {
	if id == 0 {
		return nil
	}
	return hs.deps.Plans.CheckHandover(who, id)
}

func (hs *Helpers) checkName(h *record.Helper) error {
	name := h.Branch
	if err := identity.CheckName(name); err != nil {
		return err
	}
	switch {
	case h.Origin.Repo == 0:
		return protocol.Errorf(protocol.Usage, "a helper gets a git worktree, and this is not in a repository").Hintf("run it in one")
	case strings.ContainsAny(name[:1], "-.") || strings.Contains(name, "..") || strings.HasSuffix(name, ".") || strings.HasSuffix(name, ".lock"):
		return protocol.Errorf(protocol.BadName, "%q cannot name a branch", name).Hintf("choose another name")
	case hs.dir.Holder(record.Session{Place: h.Origin}, name) != nil || hs.named(h.Origin, name) != nil:
		return protocol.Errorf(protocol.BadName, "this repository already has a session %s", name).Hintf("choose another name")
	}
	return nil
}

// named returns the active helper with a name in the repository of a place, whether or not it has an address.
func (hs *Helpers) named(place identity.Place, name string) *record.Helper {
	return index.First(hs.all(active), func(h *record.Helper) bool {
		return h.Origin.Repo == place.Repo && identity.Fold(hs.dir.Get(h.Session).Name) == identity.Fold(name)
	})
}

func (hs *Helpers) checkLimits(parent *directory.Session, h *record.Helper) error {
	all := hs.all(func(other *record.Helper) bool { return active(other) && other.ByAgent })
	// Shells with an agent's marker cannot be told apart, so they count as one parent.
	own := index.Filter(all, func(other *record.Helper) bool {
		return other.Parent == parent.ID || !parent.IsAgent() && other.Lead == 0
	})
	switch {
	case !h.ByAgent:
	case parent.Isolated:
		return protocol.Errorf(protocol.Forbidden, "%s is in a container, and a helper would run outside it", parent.Name).Hintf("ask your user to start one")
	case hs.deps.Settings.SpawnPolicy == protocol.SpawnOff:
		return protocol.Errorf(protocol.Forbidden, "agents may not start helpers (spawn_policy is off)").Hintf("ask your user to start one")
	case hs.dir.Reach(parent) == protocol.ReachSelf:
		return hs.dir.OutOfReach(parent)
	case len(own) >= maxChildren:
		return protocol.Errorf(protocol.Limit, "%s already has %d helpers, running or requested", parent.Name, len(own)).Hintf("dismiss one first")
	case len(all) >= maxHelpers:
		return protocol.Errorf(protocol.Limit, "agents already have %d helpers, running or requested", len(all)).Hintf("one has to be dismissed first")
	}
	return nil
}
