package starter

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/app/tableclient"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/pipeline"
)

// cronCatchUp is how late a cron run may still start, after Temporal was down at its time.
const cronCatchUp = 24 * time.Hour

// ApplyOptions change what [Apply] does.
type ApplyOptions struct {
	DryRun     bool // only report
	KeepOthers bool // leave the schedules of tables that the settings do not list
	RunNow     bool // start a run of each schedule with an interval, even of one that is unchanged
}

// Change is what became of a schedule.
type Change struct {
	Schedule string `json:"schedule"`
	Action   string `json:"action"`           // created, updated, unchanged or removed
	Paused   bool   `json:"paused,omitempty"` // by an operator, in Temporal
}

// Apply makes the schedules of the settings' group match them, after checking them whole. It touches no other schedule,
// and keeps an operator's pause. A run that is due while the last one is still going is skipped. A new or changed
// schedule with an interval runs at once, and a run that is going on with other settings is cancelled.
func Apply(ctx context.Context, c client.Client, s pipeline.Settings, o ApplyOptions) ([]Change, error) {
	a := applier{c, o, cmp.Or(s.Group, "default")}
	wanted, err := settings.Schedules(ctx, s.Tables)
	if s.Tables != nil && len(s.Tables) == 0 && !o.KeepOthers {
		err = nil // "tables: []" removes them all
	}
	if err = cmp.Or(err, settings.CheckName(a.group)); err != nil {
		return nil, fault.Settingsf("%v", err)
	}
	found, err := a.survey(ctx, wanted)
	var changes []Change
	for i := 0; err == nil && i < len(wanted); i++ {
		var change Change
		change, err = a.set(ctx, wanted[i], found[wanted[i].ID])
		changes = append(changes, change)
		delete(found, wanted[i].ID)
	}
	for _, id := range slices.Sorted(maps.Keys(found)) {
		if err == nil && !o.DryRun {
			err = c.ScheduleClient().GetHandle(ctx, id).Delete(ctx)
			a.cancelRuns(ctx, found[id])
		}
		changes = append(changes, Change{Schedule: id, Action: "removed"})
	}
	if err != nil {
		return nil, fmt.Errorf("set the schedules: %w", err)
	}
	return changes, nil
}

type applier struct {
	client.Client
	ApplyOptions
	group string
}

// A schedule's details say whose it is, and with which settings it was applied.
const detailsFormat = "Set by `millrace apply` for the group `%s`, with the settings `%.6x`."

var details = regexp.MustCompile("^Set by `millrace apply` for the group `([^`]*)`")

func detailsOf(d *client.ScheduleDescription) string {
	if start, ok := d.Schedule.Action.(*client.ScheduleWorkflowAction); ok {
		return start.StaticDetails
	}
	return ""
}

// survey returns the group's schedules. It refuses one that is wanted and is someone else's.
func (a applier) survey(ctx context.Context, wanted []settings.Scheduled) (map[string]*client.ScheduleDescription, error) {
	var ids []string
	for _, s := range wanted { // by name, since a listing lags
		ids = append(ids, protocol.ScheduleIDs(s.Table.Name)...)
	}
	if !a.KeepOthers {
		listed, err := tableclient.Schedules(ctx, a.Client)
		if err != nil {
			return nil, err
		}
		ids = slices.AppendSeq(ids, maps.Keys(listed))
	}
	found := map[string]*client.ScheduleDescription{}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		d, err := a.ScheduleClient().GetHandle(ctx, id).Describe(ctx)
		if _, absent := errors.AsType[*serviceerror.NotFound](err); absent {
			continue
		} else if err != nil {
			return nil, err
		}
		switch owner := details.FindStringSubmatch(detailsOf(d)); {
		case owner != nil && owner[1] == a.group:
			found[id] = d
		case !slices.ContainsFunc(wanted, func(s settings.Scheduled) bool { return s.ID == id }):
		case owner != nil:
			return nil, fault.Settingsf("the schedule %s belongs to the group %q: give the table another name", id, owner[1])
		default:
			return nil, fault.Settingsf("the schedule %s is not one that Millrace set: delete it, or give the table another name", id)
		}
	}
	return found, nil
}

func (a applier) options(s settings.Scheduled) client.ScheduleOptions {
	spelt, _ := json.Marshal([]any{s.Timing, s.Input}) // as every message can be
	options := client.ScheduleOptions{
		ID:            s.ID,
		Spec:          client.ScheduleSpec{CronExpressions: []string{s.Cron}, TimeZoneName: s.Zone},
		Overlap:       enumspb.SCHEDULE_OVERLAP_POLICY_SKIP,
		CatchupWindow: cronCatchUp,
		Action: &client.ScheduleWorkflowAction{
			ID: s.ID, TaskQueue: s.Queue, Workflow: s.Workflow, Args: []any{s.Input},
			StaticSummary: s.Summary, StaticDetails: fmt.Sprintf(detailsFormat, a.group, sha256.Sum256(spelt)),
		},
	}
	if s.Every > 0 {
		options.Spec = client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: s.Every}}}
		options.CatchupWindow, options.TriggerImmediately = 10*time.Second, true // the least that Temporal allows
	}
	return options
}

// set also starts the table's workflow, so that it takes signals before the first run.
func (a applier) set(ctx context.Context, s settings.Scheduled, before *client.ScheduleDescription) (Change, error) {
	options, change := a.options(s), Change{Schedule: s.ID, Action: "created"}
	changed := before != nil && detailsOf(before) != options.Action.(*client.ScheduleWorkflowAction).StaticDetails
	if before != nil {
		change.Action = map[bool]string{true: "updated", false: "unchanged"}[changed]
		change.Paused = before.Schedule.State != nil && before.Schedule.State.Paused
	}
	if a.DryRun {
		return change, nil
	}
	if err := tableclient.Signal(ctx, a.Client, s.Table.Name, protocol.RegisterSignal, s.Jobs); err != nil {
		return change, err
	}
	if before == nil {
		if _, err := a.ScheduleClient().Create(ctx, options); !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
			return change, err
		}
	}
	// An unchanged one is set too, which undoes an edit in the Web UI.
	handle := a.ScheduleClient().GetHandle(ctx, s.ID)
	err := handle.Update(ctx, client.ScheduleUpdateOptions{DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
		if owner := details.FindStringSubmatch(detailsOf(&in.Description)); owner == nil || owner[1] != a.group {
			return nil, fmt.Errorf("someone else has just set the schedule %s", s.ID)
		}
		schedule := in.Description.Schedule
		schedule.Spec, schedule.Action = &options.Spec, options.Action
		schedule.Policy = &client.SchedulePolicies{Overlap: options.Overlap, CatchupWindow: options.CatchupWindow}
		return &client.ScheduleUpdate{Schedule: &schedule}, nil
	}})
	if err == nil && changed {
		a.cancelRuns(ctx, before)
		options.Overlap = enumspb.SCHEDULE_OVERLAP_POLICY_BUFFER_ONE // for the trigger, since they take a moment to end
	}
	if err != nil || change.Paused || !options.TriggerImmediately || !changed && !a.RunNow {
		return change, err
	}
	return change, handle.Trigger(ctx, client.ScheduleTriggerOptions{Overlap: options.Overlap})
}

func (a applier) cancelRuns(ctx context.Context, d *client.ScheduleDescription) {
	for _, run := range d.Info.RunningWorkflows {
		_ = a.CancelWorkflow(ctx, run.WorkflowID, "") // it may have ended by now
	}
}
