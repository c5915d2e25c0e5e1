package tasks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// Plans serves the calls that add, edit and remove tasks.
type Plans struct {
	// Expected may name a session that has no address yet, and can be assigned tasks all the same.
	Expected step.Query[Name, *directory.Session]
	*lists
}

// Name is a session's name in the repository of a place.
type Name struct {
	Place identity.Place
	Name  string
}

func asPlan(req protocol.TaskAddRequest) protocol.TaskPlanRequest {
	t := protocol.PlannedTask{Title: req.Title, After: protocol.SpellTasks(req.After), TaskTerms: req.TaskTerms}
	return protocol.TaskPlanRequest{Tasks: []protocol.PlannedTask{t}, NewChain: req.NewChain, Key: req.Key}
}

// AddNeeds returns what Add lacks.
func (ps *Plans) AddNeeds(c *call.Call, req protocol.TaskAddRequest) call.Needs {
	return ps.PlanNeeds(c, asPlan(req))
}

// Add is Plan for one task.
func (ps *Plans) Add(c *call.Call, req protocol.TaskAddRequest) (protocol.Task, error) {
	list, err := ps.Plan(c, asPlan(req))
	if err != nil {
		return protocol.Task{}, err
	}
	t := list.Tasks[0]
	t.Title, t.TaskNews = req.Title, list.TaskNews
	return t, nil
}

// PlanNeeds returns what Plan lacks.
func (ps *Plans) PlanNeeds(c *call.Call, req protocol.TaskPlanRequest) call.Needs {
	for _, t := range req.Tasks {
		if needs := ps.Callers.AddressNeeds(c, t.To); !needs.None() {
			return needs
		}
	}
	if !ps.Settings.Gated(config.TaskCreated) {
		return call.Needs{}
	}
	p, err := ps.proposePlan(c, req)
	if err != nil {
		return call.Needs{} // The refusal comes with the decision.
	}
	return ps.gateNeeds(p)
}

// Plan adds tasks at their author's next hop, all or none, and returns the start of each. The titles are clean.
func (ps *Plans) Plan(c *call.Call, req protocol.TaskPlanRequest) (list protocol.TaskList, err error) {
	p, err := ps.proposePlan(c, req)
	if err == nil && p.repeated == nil {
		err = p.judge()
	}
	if err != nil {
		return list, err
	}
	added := make([]*record.Task, len(req.Tasks))
	for i := range added {
		if p.repeated != nil {
			added[i] = ps.Board.ByKey(nthKey(p.key, i))
			continue
		}
		ps.Guards.Spend(p.Session)
		added[i] = ps.Board.Put(p.rows[i], "")
	}
	for _, t := range added {
		if t != nil {
			list.Tasks = append(list.Tasks, ps.Board.Preview(p.Place, t))
		}
	}
	if p.repeated == nil {
		ps.Guards.TakeToken(p.Session, ps.Step.Now())
		ps.settle(p.Place.Group(), p.Batch)
	}
	list.TaskNews = p.News(p.Place)
	return list, nil
}

// nthKey returns the retry key for one of several tasks that a request changes. The first has the request's own.
func nthKey(key string, i int) string {
	if key == "" || i == 0 {
		return key
	}
	return key + "\x00" + strconv.Itoa(i)
}

func (ps *Plans) proposePlan(c *call.Call, req protocol.TaskPlanRequest) (p proposal, err error) {
	if n := len(req.Tasks); n == 0 || n > protocol.MaxPlan {
		return p, protocol.Errorf(protocol.Usage, "a plan has 1 to %d tasks", protocol.MaxPlan)
	}
	if p.change, err = ps.begin(c, req.Key); err != nil || p.repeated != nil {
		return p, err
	}
	p.event, p.doer = config.TaskCreated, p.Viewpoint
	first, size := ps.Step.Marks().Task+1, 0
	names, err := namesIn(req.Tasks, first)
	if err != nil {
		return p, err
	}
	from, chainErr := ps.Guards.Position(p.Session, req.NewChain)
	for i, t := range req.Tasks {
		row := record.Task{
			ID: first + protocol.TaskID(i), Group: p.Place.Group(), Title: t.Title, State: protocol.TaskPending, Hold: t.Hold, Review: t.Review,
			From: p.Session.Party(), FromKind: p.Session.Kind, Hop: from.Depth + 1, Cause: from.Cause, Chain: from.Chain,
			AddedAt: ps.Step.Nanos(), ChangedAt: ps.Step.Nanos(), AddKey: nthKey(p.key, i),
		}
		if row.After, err = ps.after(p.Caller, t.After, names); err == nil {
			row.To, err = ps.assignee(p.Caller, t.To)
		}
		if err != nil {
			return p, protocol.InPlan(err, i, len(req.Tasks))
		}
		p.rows, size = append(p.rows, row), size+len(t.Title)
	}
	if err := checkPlanOrder(req.Tasks, p.rows); err != nil {
		return p, err
	}
	return p, cmp.Or(chainErr, ps.Guards.Check(p.Session, from.Depth), ps.Guards.CheckAllowanceFor(p.Session, len(p.rows)), ps.checkRoom(len(p.rows), size))
}

// namesIn returns the id that each named task of a plan gets, if the first gets first.
func namesIn(plan []protocol.PlannedTask, first protocol.TaskID) (map[string]protocol.TaskID, error) {
	names := map[string]protocol.TaskID{}
	for i, t := range plan {
		if names[t.Name] != 0 {
			return nil, protocol.Errorf(protocol.Usage, "two tasks of the plan are named %.100q", t.Name)
		}
		if t.Name != "" {
			names[t.Name] = first + protocol.TaskID(i)
		}
	}
	return names, nil
}

// after returns the tasks that some words mean, in order. A name in the plan comes before an id that is spelled the same.
func (ps *Plans) after(who call.Caller, words []string, names map[string]protocol.TaskID) (ids []protocol.TaskID, err error) {
	if len(words) > protocol.MaxAfter {
		return nil, protocol.Errorf(protocol.Usage, "a task can come after at most %d others", protocol.MaxAfter)
	}
	for _, word := range words {
		id := names[word]
		if id == 0 {
			// A bare number is not taken for an id, since it may have been meant as a place in the plan.
			if id, err = protocol.ParseTaskID(word); err != nil || !strings.EqualFold(word, id.String()) {
				return nil, protocol.Errorf(protocol.Usage, "%.100q is neither the name of a task in the plan nor an id such as t7", word)
			}
			if _, err := ps.find(who, id); err != nil {
				return nil, err
			}
		}
		ids = append(ids, id)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}

// assignee returns the session that an address means, if the caller may give it a task. An empty address is nobody.
func (ps *Plans) assignee(who call.Caller, address string) (nobody record.Party, err error) {
	if address == "" {
		return nobody, nil
	}
	if x := ps.Expected.Ask(Name{who.Place, address}); x != nil {
		return x.Party(), nil
	}
	x, err := ps.Directory.LookupLocal(who.Viewpoint, ps.Directory.Parse(address))
	switch {
	case err != nil:
		return nobody, err
	case !ps.Directory.Reaches(who.Session, x):
		return nobody, ps.Directory.OutOfReach(who.Session)
	case x.Place.Group() != who.Place.Group():
		return nobody, protocol.Errorf(protocol.Usage, "%s works in another repository, which has a task list of its own", x.Name).Hintf("send it a message")
	}
	return x.Party(), ps.Board.Barred(x)
}
