package sheet

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"
	"golang.org/x/text/encoding/htmlindex"
)

// The limits on the XML of a workbook. Together they bound the memory of an [xmlReader].
const (
	maxTokenBytes = 4 << 20
	maxAttributes = 10_000
	maxDepth      = 100
	maxNameBytes  = 256
)

// An xmlReader reads one part of a workbook token by token. It does not resolve
// namespaces, so a name's Space is its prefix.
type xmlReader struct {
	io.Closer
	input   *tokenInput
	decoder *xml.Decoder
	// open is the stack of elements that have started and not ended.
	open []xml.Name
	// transcoded is true if the part declares an encoding other than UTF-8.
	transcoded bool
}

var declaredEncoding = regexp.MustCompile(`^<\?xml[^>]*\sencoding=["']([^"']+)`)

func openXML(f *zip.File) (*xmlReader, error) {
	part, err := f.Open()
	if err != nil {
		return nil, notAWorkbook(err)
	}
	buffered := bufio.NewReader(part)
	x := &xmlReader{Closer: part, input: &tokenInput{source: buffered}}
	start, _ := buffered.Peek(200) // An error comes again at the first read.
	if m := declaredEncoding.FindSubmatch(start); m != nil && !bytes.HasPrefix(bytes.ToLower(m[1]), []byte("utf")) {
		encoding, err := htmlindex.Get(string(m[1]))
		if err != nil {
			return nil, errors.Join(notAWorkbook(err), part.Close())
		}
		x.input.source = encoding.NewDecoder().Reader(buffered)
		x.transcoded = true
	}
	x.decoder = xml.NewDecoder(x.input)
	x.decoder.CharsetReader = func(_ string, utf8 io.Reader) (io.Reader, error) { return utf8, nil }
	return x, nil
}

// readXML calls fn for each element of a part, as [xmlReader.elements] does.
func readXML(f *zip.File, fn func(*xmlReader, xml.StartElement) error) error {
	x, err := openXML(f)
	if err != nil {
		return err
	}
	defer x.Close()
	return x.elements(func(e xml.StartElement) error { return fn(x, e) })
}

// next returns the next token, or [io.EOF] at the end of a well-formed part.
func (x *xmlReader) next() (xml.Token, error) {
	x.input.tokenStart = x.decoder.InputOffset()
	token, err := x.decoder.RawToken()
	switch {
	case errors.Is(err, io.EOF) && len(x.open) == 0:
		return nil, io.EOF
	case errors.Is(err, io.EOF):
		return nil, notAWorkbook(io.ErrUnexpectedEOF)
	case err != nil:
		return nil, notAWorkbook(err)
	}
	switch t := token.(type) {
	case xml.StartElement:
		if len(x.open) == maxDepth {
			return nil, TooLarge("the workbook's XML is nested more than %d levels deep", maxDepth)
		}
		if len(t.Name.Space)+len(t.Name.Local) > maxNameBytes {
			return nil, TooLarge("the workbook has an XML name of more than %d bytes", maxNameBytes)
		}
		x.open = append(x.open, t.Name)
	case xml.EndElement:
		last := len(x.open) - 1
		if last < 0 || x.open[last] != t.Name {
			return nil, notAWorkbook(fmt.Errorf("unexpected end tag %.40q", t.Name.Local))
		}
		x.open = x.open[:last]
	}
	return token, nil
}

// raw returns the last token as it was written, which is valid until the next one. The
// end of an element like <row/> has no bytes.
func (x *xmlReader) raw() []byte {
	in := x.input
	return in.buffer[in.tokenStart-in.offset : x.decoder.InputOffset()-in.offset]
}

// tokens calls fn for each token up to and including the end of the current element. Before
// the first element, that is the whole part. fn may read further tokens itself.
func (x *xmlReader) tokens(fn func(xml.Token) error) error {
	for depth := len(x.open); len(x.open) >= depth; {
		token, err := x.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := fn(token); err != nil {
			return err
		}
	}
	return nil
}

// elements calls fn for each element inside the current one, at any depth.
func (x *xmlReader) elements(fn func(xml.StartElement) error) error {
	return x.tokens(func(token xml.Token) error {
		if e, ok := token.(xml.StartElement); ok {
			return fn(e)
		}
		return nil
	})
}

// skip reads to the end of the current element.
func (x *xmlReader) skip() error {
	return x.tokens(func(xml.Token) error { return nil })
}

// appendText reads to the end of the current element, and adds its text to a builder.
func (x *xmlReader) appendText(to *strings.Builder) error {
	return x.tokens(func(token xml.Token) error {
		text, _ := token.(xml.CharData)
		if to.Len()+len(text) > maxTokenBytes {
			return tokenTooLarge()
		}
		to.Write(text)
		return nil
	})
}

// text reads to the end of the current element, and returns its text.
func (x *xmlReader) text() (string, error) {
	var text strings.Builder
	err := x.appendText(&text)
	return text.String(), err
}

// attribute returns the value of an attribute with any prefix, or "".
func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name && a.Name.Space != "xmlns" {
			return a.Value
		}
	}
	return ""
}

func tokenTooLarge() error {
	return TooLarge("the workbook has a text or an XML tag of more than %d MiB", maxTokenBytes>>20)
}

// A tokenInput feeds an [xml.Decoder], which has no limits of its own. It keeps the
// bytes of the token that is being decoded, and fails if that token grows too large.
type tokenInput struct {
	source io.Reader
	buffer []byte
	// consumed is how many bytes of the buffer the decoder has read.
	consumed int
	// offset is the buffer's offset in the part, and tokenStart is the current token's.
	offset, tokenStart int64
}

// ReadByte is the only method that the decoder calls.
func (in *tokenInput) ReadByte() (byte, error) {
	if in.consumed == len(in.buffer) {
		if err := in.fill(); err != nil {
			return 0, err
		}
	}
	in.consumed++
	return in.buffer[in.consumed-1], nil
}

func (in *tokenInput) Read(p []byte) (int, error) {
	if in.consumed == len(in.buffer) {
		if err := in.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, in.buffer[in.consumed:])
	in.consumed += n
	return n, nil
}

// fill drops the bytes before the current token, checks the token's limits, and reads more input.
func (in *tokenInput) fill() error {
	token := in.buffer[in.tokenStart-in.offset:]
	if len(token) > maxTokenBytes {
		return tokenTooLarge()
	}
	// A decoded attribute takes ten times the bytes of the shortest written one.
	isTag := len(token) > 1 && token[0] == '<' && token[1] != '!'
	if isTag && bytes.Count(token, []byte("=")) > maxAttributes {
		return TooLarge("the workbook has an XML tag with more than %d attributes", maxAttributes)
	}
	if in.tokenStart > in.offset {
		in.buffer = append(in.buffer[:0], token...)
		in.offset = in.tokenStart
	}
	in.consumed = len(in.buffer)
	in.buffer = slices.Grow(in.buffer, sampleBytes)
	n, err := io.ReadAtLeast(in.source, in.buffer[in.consumed:in.consumed+sampleBytes], 1)
	in.buffer = in.buffer[:in.consumed+n]
	return err
}
