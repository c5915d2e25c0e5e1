package worker

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/job"
)

// stopGrace is how long a job has to clean up after SIGTERM.
const stopGrace = 3 * time.Second

// Stopped is the error of a worker that got a signal to stop while it ran a job.
type Stopped struct{ Signal syscall.Signal }

func (s Stopped) Error() string { return "the worker was stopped: " + s.Signal.String() }

type runningJob struct {
	*job.Job
	message client.ID
	end     context.CancelCauseFunc
	started chan<- error
}

// catchStops returns a context that a signal to stop ends, with the cause [Stopped].
// After release, such a signal is fatal again, and one that came before it has ended the context.
func catchStops(ctx context.Context) (_ context.Context, release func()) {
	ctx, end := context.WithCancelCause(ctx)
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, slices.DeleteFunc([]os.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT}, signal.Ignored)...)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if s, caught := <-stops; caught {
			end(Stopped{s.(syscall.Signal)})
		}
		end(nil)
	}()
	return ctx, func() {
		signal.Stop(stops)
		close(stops)
		<-done
	}
}

// runJob runs j to its end. If ctx ends first, so does the job, and the error is the context's cause.
func (w *Worker) runJob(ctx context.Context, j *job.Job, message client.ID) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	j.Grace = stopGrace
	started := make(chan error)
	w.running <- &runningJob{j, message, end, started}
	if err := <-started; err != nil {
		return err
	}
	err := j.Wait(ctx)
	w.running <- nil
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// start starts the job, and reports whether it runs.
func (r *runningJob) start() bool {
	err := r.Start()
	r.started <- err
	return err == nil
}

// superviseJobs starts each job itself, so that no Ctrl-Z can miss one. It suspends a job together with the worker, and ends one whose lease is lost.
func (w *Worker) superviseJobs(ctx context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	var current *runningJob
	// resuming is set while the job stays suspended until its lease is confirmed.
	resuming := false
	for {
		check, cancel := context.WithCancel(ctx)
		holds := make(chan bool, 1)
		if current != nil {
			go w.checkLease(check, current.message, resuming, holds)
		}
		select {
		case current = <-w.running:
			resuming = false
			if current != nil && !current.start() {
				current = nil
			}
		case caught := <-signals:
			if resuming = caught == syscall.SIGCONT; resuming {
				break
			}
			if current != nil {
				current.Signal(syscall.SIGSTOP)
			}
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		case held := <-holds:
			if !held {
				current.Signal(syscall.SIGKILL)
				current.end(errLeaseLost)
			} else if resuming {
				current.Signal(syscall.SIGCONT)
			}
			resuming = false
		}
		cancel()
	}
}

// checkLease sends whether the worker still holds a message, at once or after a second.
// It has a goroutine of its own, because a broker that is suspended keeps it waiting.
func (w *Worker) checkLease(ctx context.Context, message client.ID, atOnce bool, holds chan<- bool) {
	if !atOnce {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
	}
	holds <- w.Broker.Holds(ctx, message)
}
