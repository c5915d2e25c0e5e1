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
}

// runJob runs j to its end. If a signal stops the worker meanwhile, the error is [Stopped].
func (w *Worker) runJob(ctx context.Context, j *job.Job, message client.ID) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, slices.DeleteFunc([]os.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT}, signal.Ignored)...)
	defer signal.Stop(stops)
	go func() {
		select {
		case s := <-stops:
			end(Stopped{s.(syscall.Signal)})
		case <-ctx.Done():
		}
	}()
	j.Grace = stopGrace
	if err := j.Start(); err != nil {
		return err
	}
	w.running <- &runningJob{j, message, end}
	err := j.Wait(ctx)
	w.running <- nil
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// superviseJobs suspends a job together with the worker, and ends one whose lease is lost.
func (w *Worker) superviseJobs(ctx context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	var current *runningJob
	for {
		var tick <-chan time.Time
		if current != nil {
			tick = time.After(time.Second)
		}
		var caught os.Signal
		select {
		case current = <-w.running:
			continue
		case caught = <-signals:
		case <-tick:
		}
		switch {
		case caught == syscall.SIGTSTP:
			if current != nil {
				current.Signal(syscall.SIGSTOP)
			}
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		case current == nil:
		case !w.Broker.Holds(ctx, current.message):
			current.Signal(syscall.SIGKILL)
			current.end(errLeaseLost)
		case caught == syscall.SIGCONT:
			current.Signal(syscall.SIGCONT)
		}
	}
}
