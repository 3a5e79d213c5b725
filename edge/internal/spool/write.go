package spool

import (
	"bytes"
	"os"
	"sync"
	"sync/atomic"
)

// A writer buffers the lines that the agent itself logs. It is flushed on every poll, and when the buffer is full.
type writer struct {
	mu      sync.Mutex
	pending []byte
	out     *os.File
	// lost and lostClicks count the bytes and the clicks that could not be written.
	lost, lostClicks atomic.Int64
}

// Write logs a visit that the agent served without nginx.
func (s *Spool) Write(v Visit) {
	w := &s.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = v.appendTo(w.pending, s.cfg.Headers)
	if len(w.pending) >= BufferBytes {
		w.flushLocked()
	}
}

func (w *writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
}

// flushLocked writes the buffer. Whatever cannot be written is counted and discarded, so that a full disk does not
// stop redirects.
func (w *writer) flushLocked() {
	if len(w.pending) == 0 {
		return
	}
	n, err := w.out.Write(w.pending)
	if err != nil {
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

// switchTo flushes and closes the current file, and continues in next, which may be nil.
func (w *writer) switchTo(next *os.File) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
	_ = w.out.Close() // out is nil on the first call; otherwise the flush has already counted any loss
	w.out = next
}
