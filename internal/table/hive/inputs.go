package hive

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

const (
	// inputsAtOnce is how many of a merge's inputs are checked or deleted at once on a local disk.
	inputsAtOnce = 8

	// manyInputs is the number from which a listing of a bucket's folder tells of them in fewer requests.
	manyInputs = 16
)

// inputSurvey is what has become of a merge's inputs.
type inputSurvey struct {
	intact  []store.Info
	changed int
	gone    int
}

func (s inputSurvey) allIntact() bool { return s.changed == 0 && s.gone == 0 }

func (t folders) surveyInputs(ctx context.Context, inputs []ledger.FileVersion) (inputSurvey, error) {
	infos, err := t.statInputs(ctx, inputs)
	if err != nil {
		return inputSurvey{}, err
	}
	var survey inputSurvey
	for i, info := range infos {
		switch {
		case info.Path == "":
			survey.gone++
		case info.Check(inputs[i].Size, inputs[i].Version) != nil:
			survey.changed++
		default:
			survey.intact = append(survey.intact, info)
		}
	}
	return survey, nil
}

// statInputs returns what is at the path of each input now, which is the zero value if nothing is.
func (t folders) statInputs(ctx context.Context, inputs []ledger.FileVersion) ([]store.Info, error) {
	listed, err := t.listInputFolder(ctx, inputs)
	if err != nil {
		return nil, err
	}
	infos := make([]store.Info, len(inputs))
	if listed != nil {
		for i, input := range inputs {
			infos[i] = listed[string(input.Path)]
		}
		return infos, nil
	}
	err = parallel.For(len(inputs), store.Width(t.store, inputsAtOnce), func(i int) (err error) {
		infos[i], err = t.store.Stat(ctx, string(inputs[i].Path))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return infos, err
}

// listInputFolder returns all that is in the folder of a merge's inputs, by path, or nil if it is cheaper to ask for each.
func (t folders) listInputFolder(ctx context.Context, inputs []ledger.FileVersion) (map[string]store.Info, error) {
	if !t.store.Traits().Flat || len(inputs) < manyInputs {
		return nil, nil
	}
	infos, err := t.store.List(ctx, path.Dir(string(inputs[0].Path)))
	if err != nil {
		return nil, err
	}
	listed := make(map[string]store.Info, len(infos))
	for _, info := range infos {
		listed[info.Path] = info
	}
	return listed, nil
}
