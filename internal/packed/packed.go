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
	if c.reading {
		return c.readNumber()
	}
	c.writeNumber(n)
	return n
}

func (c *Codec) writeNumber(n uint64) { c.written = binary.AppendUvarint(c.written, n) }

func (c *Codec) readNumber() (n uint64) {
	for i := range min(len(c.data)-c.at, binary.MaxVarintLen64) {
		b := c.data[c.at+i]
		if n |= uint64(b&0x7f) << (7 * i); b < 0x80 {
			c.at += i + 1
			return n
		}
	}
	c.fail()
	return 0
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
	for _, v := range values {
		if c.reading {
			*v = int64(c.readNumber())
		} else {
			c.writeNumber(uint64(*v))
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
		set = c.readNumber()
		for _, flag := range flags {
			*flag, set = set&1 != 0, set>>1
		}
		return
	}
	for i, flag := range flags {
		if *flag {
			set |= 1 << i
		}
	}
	c.writeNumber(set)
}

// Strings codes texts.
func (c *Codec) Strings(values ...*string) {
	for _, v := range values {
		if c.reading {
			*v = c.take(c.readNumber())
		} else {
			c.writeNumber(uint64(len(*v)))
			c.written = append(c.written, *v...)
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
