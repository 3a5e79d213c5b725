package qr

// Draw returns a black and white image that is as close to size pixels wide as whole modules allow.
func Draw(text string, format Format, size int) ([]byte, error) {
	d, err := Options{Size: size}.parse(format)
	if err != nil {
		return nil, err
	}
	return d.draw(text, nil)
}
