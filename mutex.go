package genaiguard

import "sync"

// patientMutex is a mutex that tries for some microseconds before it sleeps.
//
// A shard is locked for well under one, but sync.Mutex sleeps at once if other
// goroutines are runnable. Those that share a trace would then queue up, and
// leave cores idle.
type patientMutex struct{ sync.Mutex }

func (m *patientMutex) Lock() {
	if !m.TryLock() {
		m.await()
	}
}

func (m *patientMutex) await() {
	const tries = 2000
	for range tries {
		if m.TryLock() {
			return
		}
	}
	m.Mutex.Lock()
}
