package testbed

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// ScanQR returns the text that zbarimg reads from the QR code in a PNG file.
func ScanQR(ctx context.Context, png []byte) (string, error) {
	zbar := exec.CommandContext(ctx, "zbarimg", "--quiet", "--raw", "--nodbus", "-Sdisable", "-Sqrcode.enable", "png:-")
	zbar.Stdin = bytes.NewReader(png)
	text, err := zbar.Output()
	if err != nil {
		return "", fmt.Errorf("run zbarimg: %w", err)
	}
	return strings.TrimSpace(string(text)), nil
}
