package protocol

// The operations for a container or sandbox that has a socket of its own.
const (
	OpSocket Op[SocketRequest, Session] = "socket"
	OpBell   Op[BellRequest, Bell]      = "bell"
)

// SocketRequest gives the agent session Name a socket of its own, or revokes it.
type SocketRequest struct {
	Name string `json:"name"`
	// Path is absolute.
	Path   string `json:"path,omitzero"`
	Remove bool   `json:"remove,omitzero"`
}

// BellRequest comes from inside a container, whose agent is live for as long as such
// a connection is open. Only a ringer's request is ever answered with a Bell.
type BellRequest struct {
	Host Host `json:"host"`
	// Ringer is when the caller began, if it is a ringer. A later one takes its place.
	Ringer int64 `json:"ringer,omitzero,string"`
	// CanRing is set if the ringer can wake its agent.
	CanRing bool `json:"can_ring,omitzero"`
	// Rang is the serial of the last Bell, and Failure why it could not be rung.
	Rang    uint64 `json:"rang,omitzero"`
	Failure string `json:"failure,omitzero"`
}

// Bell tells a ringer to ring.
type Bell struct {
	Unread int    `json:"unread"`
	Serial uint64 `json:"serial"`
}
