package broker

import "sync/atomic"

// maxIdle bounds the goroutines that a crew keeps.
const maxIdle = 128

// A crew runs each job on a goroutine of its own, and keeps that for the next
// one: growing a fresh stack costs more than deciding a request.
type crew struct {
	jobs      chan func()
	dismissed <-chan struct{}
	idle      atomic.Int32
}

func (c *crew) run(job func()) {
	select {
	case c.jobs <- job:
	default:
		go c.work(job)
	}
}

func (c *crew) work(job func()) {
	for job != nil {
		job()
		if job = nil; c.idle.Add(1) <= maxIdle {
			select {
			case job = <-c.jobs:
			case <-c.dismissed:
			}
		}
		c.idle.Add(-1)
	}
}
