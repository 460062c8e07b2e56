package devserver

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"go.temporal.io/server/common/log/tag"
)

// logger keeps the server's logs at debug level: it reports as errors much that is routine at a start or a stop.
type logger struct {
	log    *slog.Logger
	health *health
}

func (l logger) write(level slog.Level, message string, tags []tag.Tag) {
	for _, t := range tags {
		if t.Key() == "error" {
			l.health.observe(fmt.Sprint(t.Value()))
		}
	}
	if !l.log.Enabled(context.Background(), level) {
		return
	}
	args := make([]any, 0, 2*len(tags))
	for _, t := range tags {
		args = append(args, t.Key(), t.Value())
	}
	l.log.Log(context.Background(), level, "Temporal server: "+message, args...)
}

func (logger) Debug(string, ...tag.Tag)                 {}
func (logger) Info(string, ...tag.Tag)                  {}
func (l logger) Warn(message string, tags ...tag.Tag)   { l.write(slog.LevelDebug, message, tags) }
func (l logger) Error(message string, tags ...tag.Tag)  { l.write(slog.LevelDebug, message, tags) }
func (l logger) DPanic(message string, tags ...tag.Tag) { l.write(slog.LevelError, message, tags) }

func (l logger) Panic(message string, tags ...tag.Tag) {
	l.write(slog.LevelError, message, tags)
	panic(message)
}

// Fatal must not return: the server goes on as if the process had ended.
func (l logger) Fatal(message string, tags ...tag.Tag) {
	l.write(slog.LevelError, message, tags)
	if err := l.health.check(); err != nil {
		l.log.Error(err.Error())
	}
	os.Exit(1)
}
