package spanfacts

import "encoding/binary"

// Pack appends the facts in a compact form without pointers. It
// leaves out Model, Subject and Rare, which the caller can store more cheaply.
func (f *Facts) Pack(to []byte) []byte {
	var bits uint64
	for i, flag := range f.flags() {
		if *flag {
			bits |= 1 << i
		}
	}
	for _, n := range [...]uint64{bits, uint64(f.Role), uint64(f.Usage.In), uint64(f.Usage.Out), uint64(f.Usage.Bare), uint64(len(f.Requests.Calls))} {
		to = binary.AppendUvarint(to, n)
	}
	to = packText(to, f.ID)
	for _, call := range f.Requests.Calls {
		to = packText(packText(to, call.ID), call.Name)
	}
	return to
}

func (f *Facts) flags() [9]*bool {
	return [...]*bool{
		&f.HasRequestModel, &f.Requests.recorded, &f.NonStandard, &f.HasCost, &f.Failed,
		&f.Requests.incomplete, &f.Requests.wantsTools, &f.IsAggregate, &f.LocalToolID,
	}
}

func packText(to []byte, text string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

// Unpacker reads what Pack wrote, and numbers that its caller put between.
type Unpacker struct {
	// Rest is what has not been read.
	Rest  []byte
	text  string // a copy of all of it, which the unpacked strings share
	calls []Request
}

// Reset starts on packed, and reuses the memory of the last facts' requests.
func (u *Unpacker) Reset(packed []byte) {
	clear(u.calls)
	u.Rest, u.text, u.calls = packed, string(packed), u.calls[:0]
}

// Uvarint reads a number that [binary.AppendUvarint] wrote.
func (u *Unpacker) Uvarint() uint64 {
	n, size := binary.Uvarint(u.Rest)
	u.Rest = u.Rest[size:]
	return n
}

// Uint64 reads a number of eight bytes, little-endian.
func (u *Unpacker) Uint64() uint64 {
	n := binary.LittleEndian.Uint64(u.Rest)
	u.Rest = u.Rest[8:]
	return n
}

func (u *Unpacker) unpackText() string {
	size := int(u.Uvarint())
	start := len(u.text) - len(u.Rest)
	u.Rest = u.Rest[size:]
	return u.text[start : start+size]
}

// Unpack fills f, which must be zero.
func (u *Unpacker) Unpack(f *Facts) {
	bits := u.Uvarint()
	for i, flag := range f.flags() {
		*flag = bits&(1<<i) != 0
	}
	f.Role = Role(u.Uvarint())
	f.Usage = Tokens{int64(u.Uvarint()), int64(u.Uvarint()), int64(u.Uvarint())}
	count, first := u.Uvarint(), len(u.calls)
	f.ID = u.unpackText()
	for range count {
		u.calls = append(u.calls, Request{u.unpackText(), u.unpackText()})
	}
	f.Requests.Calls = u.calls[first:len(u.calls):len(u.calls)]
}
