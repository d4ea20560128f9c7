package golden

import (
	"fmt"
	"os"
	"sync"
)

// An update has two phases, so that a case which does not render leaves every golden file as it was. First stage
// handles each case as it is rendered, and then update writes the files.

// stage puts the new text of a golden file aside, unless the file already has that text.
func (v *releaseVisitor) stage(file fileName, expected *expectedContent) (result, error) {
	body, err := expected.body()
	if err != nil {
		return result{}, err
	}
	isCurrent, err := v.store.isCurrent(file.path(), body)
	if err != nil || isCurrent {
		return result{file: file}, err
	}
	spooled, err := v.pending.add(body)
	if err != nil {
		return result{}, fmt.Errorf("keeping the new golden files in a temporary file: %w", err)
	}
	return result{file: file, newBody: spooled}, nil
}

// update writes the staged files, and removes the stale ones.
func (r *run) update(stale []string) (*Report, error) {
	report := &Report{Cases: len(r.results), isUpdate: true}
	for _, res := range r.results {
		if res.newBody == nil {
			continue
		}
		body, err := r.pending.read(res.newBody)
		if err != nil {
			return nil, err
		}
		if err := r.store.write(res.file.path(), body); err != nil {
			return nil, err
		}
		report.Written = append(report.Written, r.store.localPath(res.file.path()))
	}
	for _, path := range stale {
		if err := r.store.remove(path); err != nil {
			return nil, err
		}
		report.Removed = append(report.Removed, r.store.localPath(path))
	}
	return report, nil
}

// spool keeps texts in one temporary file, because the golden files of many environments can run to hundreds of
// megabytes. The zero value is ready, and add is safe for concurrent use.
type spool struct {
	mutex sync.Mutex
	file  *os.File
	size  int64
}

// spooledText is the position of a text in a spool.
type spooledText struct {
	offset int64
	length int
}

func (s *spool) add(text []byte) (*spooledText, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.file == nil {
		file, err := os.CreateTemp("", "topoform-golden-")
		if err != nil {
			return nil, err
		}
		s.file = file
	}
	added := &spooledText{offset: s.size, length: len(text)}
	s.size += int64(len(text))
	_, err := s.file.WriteAt(text, added.offset)
	return added, err
}

func (s *spool) read(spooled *spooledText) ([]byte, error) {
	text := make([]byte, spooled.length)
	_, err := s.file.ReadAt(text, spooled.offset)
	return text, err
}

// discard removes the temporary file. A failure to do so does not affect the result of the run.
func (s *spool) discard() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
