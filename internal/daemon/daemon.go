// Package daemon is the command line of the relay program.
package daemon

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/relay/relay/broker"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/internal/heap"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
)

// Main runs the relay program, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	root := Command()
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if cmd == root && len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		err = protocol.Errorf(protocol.Usage, "relay runs the broker, and has no command %q", os.Args[1]).
			Hintf("all commands but mcp and top belong to relayctl: try relayctl %s", os.Args[1])
	}
	return report.Error(os.Stderr, "relay", err, false)
}

// Command returns the program's commands.
func Command() *cobra.Command {
	root := &cobra.Command{
		Use:   "relay",
		Short: "Run the message broker in the foreground",
		Long: `relay carries text messages between coding agents and scripts.

This runs its broker in the foreground. There is seldom need to: relayctl starts
one when none is running. Settings come from these flags, then RELAY_<KEY>, then
config.toml in the home (RELAY_HOME, else ~/.relay).`,
		Example: "  relay\n  relay --max-hops 6",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			console := zerolog.ConsoleWriter{Out: os.Stderr, NoColor: true, TimeFormat: time.TimeOnly}
			err := serve(cmd.Context(), cmd.Flags(), console, func(home.Home, string) {})
			if errors.Is(err, broker.ErrRunning) {
				return protocol.Errorf(protocol.Internal, "%v for this home", err).Hintf("relayctl stop stops it")
			}
			return err
		},
	}
	config.AddFlags(root.Flags())
	root.AddCommand(mcpCommand(), topCommand(), detachCommand(), detachedCommand())
	report.Configure(root)
	return root
}

// serve runs the broker. With nil flags its settings come from the file alone.
func serve(ctx context.Context, flags *pflag.FlagSet, console io.Writer, ready func(opened home.Home, warning string)) error {
	h, err := home.Find("")
	if err != nil {
		return err
	}
	settings, err := config.Load(h.Config(), flags)
	if err != nil {
		return err
	}
	folder, err := h.Open()
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	opened := home.Home(folder.Path()) // The log is rotated by name, which must not reach into a later home.
	file := &lumberjack.Logger{Filename: opened.Log(), MaxSize: 4, MaxBackups: 1}
	defer func() { _ = file.Close() }()
	zerolog.ErrorHandler = func(error) {} // A full disk is reported to clients, not once for each line.
	log := zerolog.New(zerolog.MultiLevelWriter(file, console)).Level(zerolog.InfoLevel).With().Timestamp().Logger()
	heap.Limit()
	return broker.Run(ctx, broker.Options{
		Home: string(h), Socket: os.Getenv("RELAY_SOCKET"), Settings: settings, Log: log,
		Ready: func(warning string) { ready(opened, warning) },
	})
}
