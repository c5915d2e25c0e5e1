package wire

import "sync/atomic"

// maxIdle bounds the goroutines that wait in the pool.
const maxIdle = 128

// Pool runs each job on a goroutine of its own, and keeps that for the next job,
// because growing a fresh stack is a tenth of the time of an empty recv.
type Pool struct {
	jobs chan func()
	stop <-chan struct{}
	idle atomic.Int32
}

// NewPool returns a pool whose goroutines end when stop closes.
func NewPool(stop <-chan struct{}) *Pool { return &Pool{jobs: make(chan func()), stop: stop} }

// Run starts a job. It does not block.
func (p *Pool) Run(job func()) {
	select {
	case p.jobs <- job:
	default:
		go p.work(job)
	}
}

func (p *Pool) work(job func()) {
	for job != nil {
		job()
		job = p.next()
	}
}

// next waits for a job. It returns nil if this goroutine is not needed.
func (p *Pool) next() func() {
	defer p.idle.Add(-1)
	if p.idle.Add(1) > maxIdle {
		return nil
	}
	select {
	case job := <-p.jobs:
		return job
	case <-p.stop:
		return nil
	}
}
