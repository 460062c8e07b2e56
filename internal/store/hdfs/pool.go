package hdfs

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	api "github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/millrace-io/millrace/internal/store/driver"
)

const (
	// Width is how many clients a cluster has at most. Each makes one call at a time.
	Width = 16

	// An idle client still calls the namenode every second.
	idleFor = 10 * time.Second
)

// Cluster is a [driver.Tree].
type Cluster struct {
	host  string
	conf  hadoopconf.HadoopConf
	files newFiles

	slots chan struct{}
	mu    sync.Mutex
	idle  []member
	first int // the namenode that a new client tries first
	timer *time.Timer
}

// member is a client, with the cluster's first namenode when it was made.
type member struct {
	*api.Client
	first int
}

// Open reads Hadoop's settings for a namenode or a name service.
func Open(host string) (*Cluster, error) {
	conf, err := loadConfig()
	c := &Cluster{host: host, conf: conf, files: newFilesOf(conf), slots: make(chan struct{}, Width)}
	c.timer = time.AfterFunc(idleFor, c.closeIdle)
	return c, err
}

func (c *Cluster) closeIdle() {
	c.mu.Lock()
	idle := c.idle
	c.idle = nil
	c.mu.Unlock()
	for _, client := range idle {
		_ = client.Close() // it has no call under way
	}
}

// take lends a client until done is called, with the outcome of its use.
func (c *Cluster) take(ctx context.Context) (_ *api.Client, done func(error) error, err error) {
	select {
	case c.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	c.mu.Lock()
	m := member{first: c.first}
	if last := len(c.idle) - 1; last >= 0 {
		m, c.idle = c.idle[last], c.idle[:last]
	}
	c.mu.Unlock()
	if m.Client == nil {
		if m.Client, err = c.connect(m.first); err != nil {
			c.passOver(m.first)
			<-c.slots
			return nil, nil, err
		}
	}
	return m.Client, func(err error) error {
		defer func() { <-c.slots }()
		// After a failure the library shuns a namenode for seconds, and it keeps its old ticket and keys for ever.
		if err = explain(err); errors.Is(err, driver.ErrPassing) {
			c.passOver(m.first)
			c.closeIdle()
			_ = m.Close()
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.idle = append(c.idle, m)
		c.timer.Reset(idleFor)
		return err
	}, nil
}

// passOver has new clients start with the next namenode. One that is frozen takes connections, and answers nothing.
func (c *Cluster) passOver(first int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.first = max(c.first, first+1)
}

func (c *Cluster) connect(first int) (client *api.Client, err error) {
	options, err := clientOptions(c.conf, c.host)
	if err != nil {
		return nil, err
	}
	first %= len(options.Addresses)
	options.Addresses = slices.Concat(options.Addresses[first:], options.Addresses[:first])
	if client, err = api.NewClient(options); err != nil {
		return nil, driver.Mark(driver.ErrPassing, err.Error())
	}
	return client, nil
}

func (c *Cluster) use(ctx context.Context, do func(*api.Client) error) error {
	client, done, err := c.take(ctx)
	if err != nil {
		return err
	}
	return done(do(client))
}

// exceptions are those of the namenode that mean more than a failure.
var exceptions = map[string]error{
	"FileNotFoundException":       fs.ErrNotExist,
	"FileAlreadyExistsException":  fs.ErrExist,
	"AccessControlException":      fs.ErrPermission,
	"AuthorizationException":      fs.ErrPermission,
	"ParentNotDirectoryException": syscall.ENOTDIR,
	"SafeModeException":           driver.ErrPassing,
	"StandbyException":            driver.ErrPassing,
	"RetriableException":          driver.ErrPassing,
	"NotReplicatedYetException":   driver.ErrPassing,
	"LeaseExpiredException":       driver.ErrPassing,
}

// explain takes all that the namenode did not say for a fault of the network or of a datanode.
func explain(err error) error {
	if err == nil || errors.Is(err, driver.ErrRange) || errors.Is(err, driver.ErrInTheWay) || errors.Is(err, errErasure) || errors.Is(err, errLibrary) {
		return err
	}
	if said, ok := errors.AsType[namenodeError](err); ok {
		return driver.Mark(exceptions[said.Exception()[strings.LastIndexByte(said.Exception(), '.')+1:]], said.Message())
	}
	if _, own := errors.AsType[syscall.Errno](err); !own { // an error of this machine can pass for any of these
		for _, kind := range []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid} {
			if errors.Is(err, kind) {
				return driver.Mark(kind, err.Error())
			}
		}
	}
	return driver.Mark(driver.ErrPassing, err.Error())
}

type namenodeError interface {
	error
	api.Error
}
