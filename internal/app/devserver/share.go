package devserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/server/temporal"
)

const pollInterval = 50 * time.Millisecond

// ErrHostGone says that the process whose server this one used has ended.
var ErrHostGone = errors.New("the Millrace process that hosted Temporal has ended: run the command again")

// Info is how a host tells others of its server.
type Info struct {
	Address   string    `json:"address"`
	Started   time.Time `json:"started"`
	Schedules bool      `json:"schedules"`
}

// Server is a state folder's server. The first process to ask for it hosts it, and later ones are its guests.
//
// The host holds host.lock. Each guest shares guests.lock, which the host takes whole before it withdraws its
// address: so a guest that has read the address is waited for. The system frees both locks when a process dies.
type Server struct {
	Info
	options      Options
	health       *health
	server       temporal.Server // nil for a guest
	host, guests *flock.Flock
}

// Guest reports whether another process hosts the server.
func (s *Server) Guest() bool { return s.server == nil }

// Open returns the server of a state folder, and starts it unless another process has.
func Open(ctx context.Context, o Options) (_ *Server, err error) {
	if o.StateDir, err = filepath.Abs(o.StateDir); err == nil {
		err = os.MkdirAll(o.StateDir, 0o700)
	}
	if err != nil {
		return nil, unwritable(o.StateDir, err)
	}
	s := &Server{options: o, health: &health{folder: o.StateDir}}
	s.host, s.guests = flock.New(s.path("host.lock")), flock.New(s.path("guests.lock"))
	for tries := 1; ; tries++ {
		switch hosting, err := s.host.TryLock(); {
		case err != nil:
			return nil, cmp.Or(s.Trouble(), fmt.Errorf("lock the state folder: %w", err))
		case hosting:
			return s, s.serve()
		}
		if joined, err := s.join(); joined || err != nil {
			return s, err
		}
		if tries == 100 {
			o.Log.Warn("waiting for another Millrace command to finish with the state folder", "folder", o.StateDir)
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *Server) path(name string) string { return filepath.Join(s.options.StateDir, name) }

const infoFile = "server.json"

func (s *Server) serve() (err error) {
	defer func() {
		if err != nil {
			s.health.hear(err.Error())
			err = errors.Join(cmp.Or(s.Trouble(), err), s.stop())
		}
	}()
	if err := os.RemoveAll(s.path(infoFile)); err != nil { // left by a host that was killed
		return err
	}
	s.Started, s.Schedules = time.Now(), s.options.Schedules
	if s.server, s.Address, err = start(s.options, s.health); err != nil {
		return err
	}
	data, err := json.Marshal(s.Info)
	if err != nil {
		return err
	}
	return os.WriteFile(s.path(infoFile), data, 0o600)
}

// join reports false while the host is starting or stopping, or if it does not run what this process needs.
func (s *Server) join() (bool, error) {
	if shared, err := s.guests.TryRLock(); !shared {
		return false, err
	}
	data, err := os.ReadFile(s.path(infoFile))
	if err == nil && json.Unmarshal(data, &s.Info) == nil && (s.Schedules || !s.options.Schedules) && s.answers() {
		return true, nil
	}
	return false, s.guests.Unlock()
}

func (s *Server) answers() bool {
	conn, err := net.Dial("tcp", s.Address)
	return err == nil && conn.Close() == nil
}

// Watch returns [ErrHostGone] if the host dies before ctx ends.
func (s *Server) Watch(ctx context.Context) error {
	for s.Guest() {
		select {
		case <-time.After(time.Second):
			if !s.answers() {
				return ErrHostGone
			}
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// Close lets go of the server. A host first waits for its guests.
func (s *Server) Close() error {
	if s.Guest() {
		return s.guests.Unlock()
	}
	alone, err := s.guests.TryLock()
	if err == nil && !alone {
		s.options.Log.Warn("waiting for other Millrace commands that use this one's server; Ctrl-C stops them too")
		err = s.guests.Lock()
	}
	return errors.Join(err, os.RemoveAll(s.path(infoFile)), s.guests.Unlock(), s.stop())
}

func (s *Server) stop() error {
	if s.server == nil {
		return s.host.Unlock()
	}
	return errors.Join(s.server.Stop(), s.host.Unlock())
}
