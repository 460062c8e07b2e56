package cli

import (
	"context"
	"log/slog"

	"github.com/millrace-io/millrace/internal/protocol"
)

// sdkLogger shows what the SDK and the workflows log only where no summary says it better: in a process that serves.
// Even there a failed attempt is routine, and so is whatever fails while the process stops.
type sdkLogger struct {
	log     *slog.Logger
	serving bool
	alive   context.Context
}

func (l sdkLogger) write(level slog.Level, message string, fields []any) {
	if !l.serving || l.alive.Err() != nil || message == "Activity error." {
		level = slog.LevelDebug
	}
	var shown []any
	for i := 0; i+1 < len(fields); i += 2 {
		switch fields[i] {
		case "Namespace", "TaskQueue", "WorkerID", "BuildID", "WorkflowType", "WorkflowID", "RunID", "Attempt":
			if level != slog.LevelDebug {
				continue
			}
		}
		shown = append(shown, fields[i], fields[i+1])
	}
	l.log.Log(context.Background(), level, message, shown...)
}

func (sdkLogger) Debug(string, ...any) {}

func (l sdkLogger) Info(message string, fields ...any) {
	if message == protocol.IngestLogMessage || message == protocol.CompactLogMessage {
		l.write(slog.LevelInfo, message, fields)
	}
}

func (l sdkLogger) Warn(message string, fields ...any)  { l.write(slog.LevelWarn, message, fields) }
func (l sdkLogger) Error(message string, fields ...any) { l.write(slog.LevelError, message, fields) }
