// Package advice names what to do about an error. The broker's rules know no command and no tool, so they
// give a name with its facts, and each interface puts that into its own words as the error's hint.
package advice

// Advice is one of those names.
type Advice string

// The advice. Those marked are about that field of the error.
const (
	ListSessions    Advice = "list_sessions"
	JoinWorktree    Advice = "join_worktree"
	NameScript      Advice = "name_script"
	GiveName        Advice = "give_name"
	DropName        Advice = "drop_name"
	AvoidAgentsName Advice = "avoid_agents_name" // Session
	FreeName        Advice = "free_name"         // Session
	ForgetSessions  Advice = "forget_sessions"
	WidenReach      Advice = "widen_reach"    // Session
	AcceptInbound   Advice = "accept_inbound" // Session

	JoinOrWait  Advice = "join_or_wait"  // ID
	WaitForSlot Advice = "wait_for_slot" // ID
	WaitLonger  Advice = "wait_longer"
	StillQueued Advice = "still_queued" // ID
	ReadFirst   Advice = "read_first"
	ReadAsShell Advice = "read_as_shell"
	ListQueues  Advice = "list_queues"
	ClearQueues Advice = "clear_queues"

	StopChain   Advice = "stop_chain"
	StartChain  Advice = "start_chain"
	KeepChain   Advice = "keep_chain"
	StopRounds  Advice = "stop_rounds"
	AwaitPrompt Advice = "await_prompt" // Session

	ReadInstead   Advice = "read_instead"
	AwaitApproval Advice = "await_approval" // Logged

	ListTasks     Advice = "list_tasks"
	WaitForTask   Advice = "wait_for_task"
	RemoveTasks   Advice = "remove_tasks"
	RequestStands Advice = "request_stands" // ID

	ListSockets    Advice = "list_sockets"
	LinkMachine    Advice = "link_machine"
	CheckRemoteLog Advice = "check_remote_log"
	RunDoctor      Advice = "run_doctor"
)
