package spool

import (
	"bytes"
	"os"
	"sync"
	"sync/atomic"
)

// A writer holds the lines that the agent itself logs, for a tenth of a second.
type writer struct {
	mu      sync.Mutex
	pending []byte
	out     *os.File
	// lost and lostClicks count the bytes and the clicks that could not be written.
	lost, lostClicks atomic.Int64
}

// Write logs a visit that the agent answered by itself.
func (s *Spool) Write(v Visit) {
	w := &s.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending = v.appendTo(w.pending, s.cfg.Headers); len(w.pending) >= BufferBytes {
		w.flushLocked()
	}
}

func (w *writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
}

// flushLocked drops what a full disk does not take, as redirects must go on.
func (w *writer) flushLocked() {
	if len(w.pending) == 0 {
		return
	}
	if n, err := w.out.Write(w.pending); err != nil {
		w.lost.Add(int64(len(w.pending) - n))
		firstLost := bytes.LastIndexByte(w.pending[:n], '\n') + 1
		var line Line
		for text := range bytes.Lines(w.pending[firstLost:]) {
			if line.Parse(text) && line.IsClick() {
				w.lostClicks.Add(1)
			}
		}
	}
	w.pending = w.pending[:0]
}

// moveTo closes the file, and goes on in the next one, which may be nil.
func (w *writer) moveTo(next *os.File) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
	_ = w.out.Close() // there is none at first, and nothing is left to write
	w.out = next
}
