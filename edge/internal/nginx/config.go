// Package nginx owns an edge's nginx: its configuration, its process, and what
// its shared memory holds.
package nginx

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"text/template"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/lua"
	conf "github.com/edgelink/edgelink/nginx"
)

// linkKB is the room in shared memory for a link with the longest code and URL.
// Pages that are never used cost nothing.
const linkKB = 13

// Config is the operator's settings for nginx.
type Config struct {
	// Dir is nginx's own folder. Only the agent and the workers may be able to enter it, as the
	// sockets in it take anyone's word.
	Dir string
	// Binary is the program. If empty, the usual places are searched.
	Binary string
	// User is the account of the workers if the agent is root. The default is nobody.
	User string
	// ListenTLS may be nil.
	Listen, ListenTLS *net.TCPAddr
	// Workers is zero for one a core.
	Workers      int
	HotLinks     int
	DebugHeaders bool
	// AccessLog is relative to Dir.
	AccessLog string
	// LoggedHeaders end a line of it. An empty name leaves its field empty.
	LoggedHeaders []string
	// Unavailable is the 503 page, by language.
	Unavailable map[string][]byte
	Log         *slog.Logger
}

// findBinary returns the path of the given nginx or, given none, of any.
func findBinary(given string) (string, error) {
	names := []string{"openresty", "nginx", "/usr/sbin/nginx"}
	if given != "" {
		names = []string{given}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("found no nginx as %v; install Debian's nginx and libnginx-mod-http-lua, or OpenResty", names)
}

var (
	modulesPath = regexp.MustCompile(`--modules-path=(\S+)`)
	builtInLua  = regexp.MustCompile(`--add-module=\S*lua`)
)

// luaModules returns what the binary must load to speak Lua.
func luaModules(ctx context.Context, binary string) ([]string, error) {
	build, err := exec.CommandContext(ctx, binary, "-V").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("run %s -V: %w", binary, err)
	}
	if builtInLua.Match(build) {
		return nil, nil
	}
	if m := modulesPath.FindSubmatch(build); m != nil {
		modules := []string{
			filepath.Join(string(m[1]), "ndk_http_module.so"),
			filepath.Join(string(m[1]), "ngx_http_lua_module.so"),
		}
		if _, err := os.Stat(modules[1]); err == nil {
			return modules, nil
		}
	}
	return nil, fmt.Errorf("%s has no Lua module; install libnginx-mod-http-lua, or OpenResty", binary)
}

// files is the contents of nginx's folder, by path.
type files map[string][]byte

func (c Config) render(ctx context.Context, account *account) (files, error) {
	modules, err := luaModules(ctx, c.Binary)
	if err != nil {
		return nil, err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil, err
	}
	openFiles := min(limit.Cur, 1<<16)
	workers := "auto"
	if c.Workers > 0 {
		workers = strconv.Itoa(c.Workers)
	}
	logged := make([]string, len(c.LoggedHeaders))
	for i, name := range c.LoggedHeaders {
		if name != "" {
			logged[i] = "$" + variableOf(name)
		}
	}
	settings := map[string]any{
		"Modules": modules, "Account": account, "Workers": workers, "Files": openFiles,
		"Connections": openFiles * 3 / 4, "AgentConnections": openFiles / 8,
		"Listen": listenOn(c.Listen), "ListenTLS": listenOn(c.ListenTLS), "CacheHeaders": link.CacheHeaderNames,
		"LinksKB": 1024 + linkKB*c.HotLinks, "DebugHeaders": c.DebugHeaders,
		"OtherStatuses": []int{302, 301, 307, 308}, "Checks": []string{"/-/health", "/-/ready"},
		"AccessLog": account.pathToLog(c.AccessLog), "LoggedHeaders": logged,
	}

	templates, err := template.ParseFS(conf.Files, "*.conf")
	if err != nil {
		return nil, err
	}
	f := files{}
	for _, t := range templates.Option("missingkey=error").Templates() {
		var text bytes.Buffer
		if err := t.Execute(&text, settings); err != nil {
			return nil, err
		}
		f[t.Name()] = text.Bytes()
	}
	for language, page := range c.Unavailable {
		f["pages/unavailable."+language+".html"] = page
	}
	return f, f.add("lua", lua.Files, "*/*.lua")
}

// listenOn returns the start of a listen directive, or nothing for nil.
func listenOn(addr *net.TCPAddr) string {
	switch {
	case addr == nil:
		return ""
	case addr.IP == nil:
		return "*" + addr.String()
	case addr.IP.Equal(net.IPv6unspecified):
		return addr.String() + " ipv6only=off"
	}
	return addr.String()
}

// variableOf returns the name of the one that has a request's header, if that has a name.
func variableOf(header string) string {
	if header == "" {
		return ""
	}
	return "http_" + strings.ReplaceAll(strings.ToLower(header), "-", "_")
}

func (f files) add(dir string, from fs.FS, pattern string) error {
	names, err := fs.Glob(from, pattern)
	if err != nil {
		return err
	}
	for _, name := range names {
		if f[filepath.Join(dir, name)], err = fs.ReadFile(from, name); err != nil {
			return err
		}
	}
	return nil
}

// areIn reports whether dir holds exactly these contents.
func (f files) areIn(dir string) bool {
	for name, want := range f {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !bytes.Equal(got, want) {
			return false
		}
	}
	return true
}

func (f files) writeTo(dir string) error {
	for name, data := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
