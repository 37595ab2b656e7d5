// Package packed stores values as compact bytes that hold no pointers. One
// function lists a type's fields, and serves for both writing and reading.
package packed

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
)

// ErrDamaged says that bytes were not written by the code that reads them.
var ErrDamaged = errors.New("the stored data is damaged")

// Codec writes the values that it is given, or reads into them.
type Codec struct {
	written []byte
	// data is text, so that the strings which are read can share it.
	data             string
	at               int
	reading, damaged bool
}

// Writer returns a Codec that appends to a buffer.
func Writer(buffer []byte) Codec { return Codec{written: buffer} }

// Reader returns a Codec that reads from data. After damage it reads zeros.
func Reader(data string) Codec { return Codec{data: data, reading: true} }

// Written returns the buffer with all that was written.
func (c *Codec) Written() []byte { return c.written }

// Unread returns what a reader has not read yet.
func (c *Codec) Unread() string { return c.data[c.at:] }

// Err reports whether a reader has met damage.
func (c *Codec) Err() error {
	if c.damaged {
		return ErrDamaged
	}
	return nil
}

func (c *Codec) fail() { c.at, c.damaged = len(c.data), true }

// number writes n, or returns the number that it reads.
func (c *Codec) number(n uint64) uint64 {
	if !c.reading {
		c.written = binary.AppendUvarint(c.written, n)
		return n
	}
	if c.hasSmallNumber() {
		return c.smallNumber()
	}
	return c.largeNumber()
}

// Most numbers take one byte. These two inline where a call would cost more than they do.
func (c *Codec) hasSmallNumber() bool { return uint(c.at) < uint(len(c.data)) && c.data[c.at] < 0x80 }

func (c *Codec) smallNumber() uint64 {
	c.at++
	return uint64(c.data[c.at-1])
}

func (c *Codec) largeNumber() uint64 {
	n, size := binary.Uvarint([]byte(c.Unread()))
	if size <= 0 {
		c.fail()
		return 0
	}
	c.at += size
	return n
}

func (c *Codec) take(size uint64) string {
	if size > uint64(len(c.data)-c.at) {
		c.fail()
		return ""
	}
	c.at += int(size)
	return c.data[c.at-int(size) : c.at]
}

// Ints codes numbers. Small ones that are not negative take the least room.
func (c *Codec) Ints(values ...*int64) {
	if !c.reading {
		written := c.written
		for _, v := range values {
			written = binary.AppendUvarint(written, uint64(*v))
		}
		c.written = written
		return
	}
	for _, v := range values {
		if c.hasSmallNumber() {
			*v = int64(c.smallNumber())
		} else {
			*v = int64(c.largeNumber())
		}
	}
}

// Float codes a number. Zero takes one byte.
func (c *Codec) Float(v *float64) {
	*v = math.Float64frombits(bits.ReverseBytes64(c.number(bits.ReverseBytes64(math.Float64bits(*v)))))
}

// Word codes a number that has no small values, such as an id.
func (c *Codec) Word(v *uint64) {
	if !c.reading {
		c.written = binary.LittleEndian.AppendUint64(c.written, *v)
	} else if word := c.take(8); word != "" {
		*v = binary.LittleEndian.Uint64([]byte(word))
	}
}

// Bytes codes an array of a fixed size.
func (c *Codec) Bytes(array []byte) {
	if c.reading {
		copy(array, c.take(uint64(len(array))))
	} else {
		c.written = append(c.written, array...)
	}
}

// Bools codes up to 64 flags as one number.
func (c *Codec) Bools(flags ...*bool) {
	var set uint64
	if c.reading {
		set = c.number(0)
		for _, flag := range flags {
			*flag, set = set&1 != 0, set>>1
		}
		return
	}
	for i := len(flags) - 1; i >= 0; i-- {
		if set <<= 1; *flags[i] {
			set++
		}
	}
	c.written = binary.AppendUvarint(c.written, set)
}

// Strings codes texts.
func (c *Codec) Strings(values ...*string) {
	if !c.reading {
		written := c.written
		for _, v := range values {
			if written = binary.AppendUvarint(written, uint64(len(*v))); *v != "" {
				written = append(written, *v...)
			}
		}
		c.written = written
		return
	}
	for _, v := range values {
		if c.hasSmallNumber() {
			*v = c.take(c.smallNumber())
		} else {
			*v = c.take(c.largeNumber())
		}
	}
}

// List codes a list of texts.
func (c *Codec) List(list *[]string) {
	for i := range Len(c, list) {
		c.Strings(&(*list)[i])
	}
}

// Len codes the length of a list, whose items the caller codes next.
func Len[T any](c *Codec, list *[]T) int {
	n := c.number(uint64(len(*list)))
	if c.reading {
		if n > uint64(len(c.Unread())) {
			c.fail()
			n = 0
		}
		*list = slices.Grow((*list)[:0], int(n))[:n]
	}
	return int(n)
}

// Enum codes a value that is below limit.
func Enum[T ~uint8 | ~uint16](c *Codec, v *T, limit T) {
	if n := c.number(uint64(*v)); n < uint64(limit) {
		*v = T(n)
	} else {
		c.fail()
	}
}

// Made returns *p, which it first makes if it is nil.
func Made[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}
