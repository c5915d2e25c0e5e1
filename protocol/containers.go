package protocol

// OpSocket gives a container or sandbox a socket of its own.
const OpSocket Op[SocketRequest, Session] = "socket"

// SocketRequest gives the agent session Name a socket of its own, or revokes it.
type SocketRequest struct {
	Name string `json:"name"`
	// Path is absolute.
	Path   string `json:"path,omitzero"`
	Remove bool   `json:"remove,omitzero"`
}
