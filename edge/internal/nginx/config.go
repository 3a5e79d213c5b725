// Package nginx owns an edge's nginx: it renders the configuration, supervises the process, and writes the shared
// memory that the Lua modules read.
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

// Config is the operator's settings for nginx.
type Config struct {
	// Dir is nginx's own folder. Only the agent and the workers may be able to enter it, because the sockets in it
	// have no authentication.
	Dir string
	// Binary is the program. If empty, the usual places are searched.
	Binary string
	// User is the account of the workers if the agent is root. The default is nobody.
	User string
	// ListenTLS may be nil.
	Listen, ListenTLS *net.TCPAddr
	// Workers is the number of worker processes. Zero means one for each core.
	Workers      int
	DebugHeaders bool
	// AccessLog and StoreDir, the link store's folder, are relative to Dir.
	AccessLog, StoreDir string
	// ClientHeader is the header in which proxies name the visitor.
	ClientHeader string
	// LoggedHeaders are the request headers that each line of the access log includes. An empty name leaves its field
	// empty.
	LoggedHeaders []string
	// Unavailable is the 503 page, by language.
	Unavailable map[string][]byte
	Log         *slog.Logger
}

// findBinary returns the absolute path of the given nginx. If none is given, it searches the usual places.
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

// luaModules returns the dynamic modules that the binary must load to run Lua.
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

// render returns the configuration files, the 503 pages and the Lua modules.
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
			logged[i] = "$" + headerVariable(name)
		}
	}
	settings := map[string]any{
		"Modules":          modules,
		"Account":          account,
		"Workers":          workers,
		"Files":            openFiles,
		"Connections":      openFiles * 3 / 4,
		"AgentConnections": openFiles / 8,
		"Listen":           listenArgs(c.Listen),
		"ListenTLS":        listenArgs(c.ListenTLS),
		"CacheHeaders":     link.CacheHeaderNames,
		"StoreDir":         account.storePath(c.StoreDir),
		"ClientVariable":   headerVariable(c.ClientHeader),
		"DebugHeaders":     c.DebugHeaders,
		"CustomStatuses":   []int{302, 301, 307, 308},
		"Checks":           []string{"/-/health", "/-/ready"},
		"AccessLog":        account.accessLogPath(c.AccessLog),
		"LoggedHeaders":    logged,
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

// listenArgs returns the first arguments of a listen directive, or "" if addr is nil.
func listenArgs(addr *net.TCPAddr) string {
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

// headerVariable returns the name of the nginx variable that holds a request header, or "" if header is empty.
func headerVariable(header string) string {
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
		data, err := fs.ReadFile(from, name)
		if err != nil {
			return err
		}
		f[filepath.Join(dir, name)] = data
	}
	return nil
}

// matchDir reports whether each of the files is in dir, with the same contents.
func (f files) matchDir(dir string) bool {
	for name, want := range f {
		got, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || !bytes.Equal(got, want) {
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
